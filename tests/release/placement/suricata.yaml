# Each thread is a sensor of its own.
groups:
  ids:
    sensors: suricata:ids,threads=2
