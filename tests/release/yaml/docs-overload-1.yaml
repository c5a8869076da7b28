groups:
  ids:
    shunt-after: 1000
    sensors: suricata:ids,threads=8
  flows:
    sensors: ring:probe
