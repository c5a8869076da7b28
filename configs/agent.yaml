# headgate-agent on a sensor host, feeding Suricata and a flow exporter.
# Every key is an option of headgate-agent(8); headgate.yaml(5) gives the layout.
# Check the file with: headgate-agent -c agent.yaml --check

# Flags for DPDK. The first lcore runs control, and the other forwards. Leave cores for the sensors.
eal: -l 0,1

# The port towards headgate, by PCI address or interface name. Its MAC goes into headgate's file, as agent:MAC.
input: 0000:5e:00.0

# Without a key of its own, the agent adopts headgate's.
# key: flow

metrics: 127.0.0.1:9478

# Each group gets its own copy of this host's share.
groups:
  ids:
    sensors:
      # A ring for each worker thread. "headgatectl attach ids" prints Suricata's YAML.
      - suricata:ids,threads=4
  flows:
    # With this, the IDS keeps its traffic while the flow exporter is down.
    # optional: true
    sensors:
      # The rings probe0 and probe1.
      - ring:probe,count=2
