sensor: suricata:ids,threads=4
