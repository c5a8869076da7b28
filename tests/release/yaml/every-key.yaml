# Every key and sensor parameter of headgate(8) and headgate.yaml(5).
eal: [-l, 0-5, --file-prefix, "every-key"]
inputs: [0000:3b:00.0, net_af_packet0]
outputs:
  - 0000:5e:00.0
  - 0000:5e:00.1
sensors: ["ring:probe,count=2,name=flows,weight=1000"]
rules: [everyone.rules, drop.rules]
drop-from: &noisy [10.0.5.7, "2001:db8::/32", 02:00:00:00:00:07]
drop-to: *noisy
home: [10.0.0.0/8, "fc00::/7"]
dedup: 500us
shunt-after: 1k
snaplen: 128
strip-vlan: true
decap: true
key: flow
tunnels: inner
placement: balanced
flows: 2M
flow-timeout: 1h
mode: pipeline
rx-lcores: 1
tx-lcores: 2
idle: sleep
buffers: 256k
ethertype: 0x88B5
control: every-key.sock
metrics: "[::1]:9477"
check: true
groups:
  hosts:
    key: home
    placement: hash
    shunt-after: off
    snaplen: off
    strip-vlan: false
    decap: false
    rules: backups.rules
    sensors:
      - agent:02:00:00:00:01:01,output=0000:5e:00.1,health=off,mtu=9216
      - vxlan:192.0.2.9,mac=02:00:00:00:00:09,src=192.0.2.1,vni=70000,mtu=576,output=0000:5e:00.0
      - vxlan:2001:db8::9,mac=02:00:00:00:00:09,src=2001:db8::1
      - port:0000:af:00.0
  ids: {key: remote, placement: hash, sensors: "suricata:ids,threads=16"}
  kernel: {key: mac, placement: hash, sensors: "tap:zeek0"}
  disk: {key: pair, sensors: "pcap:sample.pcap"}
