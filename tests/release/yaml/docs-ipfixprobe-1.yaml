sensor: ring:probe,count=2
