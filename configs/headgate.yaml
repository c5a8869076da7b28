# headgate on a mirror port, feeding two sensor hosts and a local flow exporter.
# Every key is an option of headgate(8); headgate.yaml(5) gives the layout.
# Check the file with: headgate -c headgate.yaml --check

# Flags for DPDK. The first lcore runs control, and the others forward.
eal: -l 0,2-5

# Ports, by PCI address or by the name of a kernel interface. No other PCI device is touched.
input: 0000:3b:00.0
output: 0000:3b:00.1

# What nobody needs to see. A relative path starts from this file's folder.
# rules: drop.rules
drop-from: []
drop-to: []

# The site's own networks. Only tunnels between them are trusted.
home:
  - 10.0.0.0/8
  - 172.16.0.0/12
  - 192.168.0.0/16
  - fc00::/7

# Drop the second copy that a mirror of two switch ports makes.
# dedup: 1ms

metrics: 127.0.0.1:9477

# Each group gets its own copy of the traffic, and spreads it over its sensors.
groups:
  ids:
    key: pair
    # Spare the IDS the ciphertext of TLS, QUIC and SSH. The group below still gets every frame.
    # rules: shunt.rules
    # Or cut every long connection, cleartext too.
    # shunt-after: 1000
    sensors:
      # The MAC of the port that headgate-agent reads on each sensor host.
      - agent:02:00:00:00:01:01,name=ids1
      - agent:02:00:00:00:01:02,name=ids2,weight=2
  flows:
    sensors:
      # "headgatectl attach probe" prints the ipfixprobe command.
      - ring:probe
  # Any libpcap program reads a feed: headgatectl run zeek0 -- zeek -i feed:zeek0
  # zeek:
  #   sensors: feed:zeek,count=2
