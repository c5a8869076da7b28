input: 0000:3b:00.0
rules: everyone.rules
groups:
  ids:
    rules: backups.rules    # on what everyone.rules passed
    shunt-after: 1000
    sensors: suricata:ids,threads=8
  flows:
    key: flow
    sensors: ring:probe,count=2
