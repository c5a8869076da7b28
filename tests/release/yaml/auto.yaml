# Defaults, written out.
input: 0
sensor: ring:probe
mode: auto
idle: auto
dedup: off
flow-timeout: 10m
