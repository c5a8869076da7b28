# The singular keys, and the values and units that every-key.yaml has no room for.
eal: --lcores '0@0,1@1' --no-huge -m 1024
input: 0
output: 1
sensor: agent:02:00:00:00:01:01
dedup: 10s
shunt-after: 1G
tunnels: outer
flow-timeout: 30d
mode: parallel
idle: spin
metrics: off
