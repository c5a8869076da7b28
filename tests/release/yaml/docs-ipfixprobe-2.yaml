groups:
  flows:
    strip-vlan: true
    sensors:
      - ring:probe,count=2
