net_ring = cc.find_library('rte_net_ring')
sensor_needs = [queue_dep, net_ring, threads, pcap.partial_dependency(compile_args: true)]
sensor_dep = declare_dependency(
  dependencies: sensor_needs,
  link_with: static_library('sensor',
    'agent.c', 'feed.c', 'pcap.c', 'port.c', 'ring.c', 'suricata.c', 'tap.c', 'vxlan.c',
    'io_thread.c', 'sensor.c',
    dependencies: sensor_needs))
