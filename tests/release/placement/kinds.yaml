# A sensor's KIND:TARGET and weight decide which keys it gets. Port 0 is the input, and port 1 the output.
groups:
  rings:
    sensors: ["ring:probe,count=3", "ring:alone,name=renamed"]
  agents:
    sensors:
      - agent:02:00:00:00:01:01,health=off
      - agent:02:00:00:00:01:02,health=off,weight=2
      - agent:02:AB:CD:EF:01:03,health=off,weight=5
  taps:
    key: flow
    sensors: [tap:zeek0, tap:zeek1, tap:zeek2]
  tunnels:
    key: home
    sensors:
      - vxlan:192.0.2.9,mac=02:00:00:00:00:09,src=192.0.2.1
      - vxlan:2001:db8::9,mac=02:00:00:00:00:09,src=2001:db8::1,vni=7
      - vxlan:2001:DB8:0::A,mac=02:00:00:00:00:09,src=2001:db8::1
  ports:
    key: remote
    sensors: [port:2, port:3, port:net_null3]
  files:
    key: mac
    sensors: [pcap:a.pcap, pcap:./b.pcap, pcap:é.pcap]
  mixed:
    key: flow
    sensors: ["ring:mixed,weight=1000", "tap:mixed,name=tap,weight=700", "pcap:mixed.pcap,name=file,weight=700", "port:5,weight=300"]
