port_needs = [buffer_dep, eal_dep, packet_dep, threads]
port_dep = declare_dependency(
  dependencies: port_needs,
  link_with: static_library('port',
    'descriptions.c', 'ethtool.c', 'interface.c', 'interface_overruns.c', 'offloads.c', 'packet_filters.c',
    'packet_ring.c', 'packet_sender.c',
    'counters.c', 'device_clock.c', 'drivers.c', 'notices.c', 'port.c', 'port_table.c', 'rss_rules.c',
    'rss_setup.c',
    dependencies: port_needs))
