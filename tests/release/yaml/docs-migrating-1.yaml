eal: -l 0,1
input: [0000:3b:00.0, 0000:3b:00.1]
groups:
  flows:
    sensors: ring:probe,count=2
  disk:
    sensors: tap:record0
