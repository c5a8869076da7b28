eal: -l 0,2-5
input: 0000:3b:00.0
output: 0000:3b:00.1
rules: drop.rules
groups:
  ids:
    shunt-after: 1000
    sensors:
      - agent:02:00:00:00:01:01,name=ids1
      - agent:02:00:00:00:01:02,name=ids2,weight=2
  flows:
    sensors: ring:probe
