net_ring = cc.find_library('rte_net_ring')
sensor_needs = [queue_dep, net_ring, threads, pcap.partial_dependency(compile_args: true)]
sensor_dep = declare_dependency(
  dependencies: sensor_needs,
  link_with: static_library('sensor',
    'agent.c', 'capture_files.c', 'feed.c', 'io_thread.c', 'listeners.c', 'pcap.c', 'port.c', 'ring.c',
    'sensor.c', 'stall.c', 'suricata.c', 'tap.c', 'tap_isolation.c', 'vxlan.c',
    dependencies: sensor_needs))
