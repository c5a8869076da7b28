net_ring = cc.find_library('rte_net_ring')
sensor_needs = [buffer_dep, net_ring, threads, pcap.partial_dependency(compile_args: true)]
sensor_dep = declare_dependency(
  dependencies: sensor_needs,
  link_with: static_library('sensor',
    'agent.c', 'pcap.c', 'port.c', 'ring.c', 'suricata.c', 'tap.c', 'vxlan.c',
    'gate.c', 'lend.c', 'outlet.c', 'parking.c', 'relay.c', 'sensor.c',
    c_args: '-DHG_SHEDDING=@0@'.format(get_option('shedding').to_int()),
    dependencies: sensor_needs))
