input: 0000:3b:00.0
output: [0000:5e:00.0, 0000:5e:00.1]
groups:
  ids:
    rules: backups.rules
    sensors:
      - agent:02:00:00:00:01:01,name=ids1
      - agent:02:00:00:00:01:02,name=ids2,weight=2,output=0000:5e:00.1
  flows:
    key: flow
    sensors: ring:probe,count=2
