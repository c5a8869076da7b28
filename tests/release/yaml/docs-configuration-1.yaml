eal: -l 0-3
input: 0000:3b:00.0
sensors: ring:probe,count=2
rules: drop.rules    # beside this file
