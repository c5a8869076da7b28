port_needs = [buffer_dep, eal_dep, packet_dep, threads]
port_dep = declare_dependency(
  dependencies: port_needs,
  link_with: static_library('port',
    'beneath.c', 'counters.c', 'descriptions.c', 'device_clock.c', 'drivers.c', 'ethtool.c', 'interface.c',
    'interface_overruns.c', 'notices.c', 'offloads.c', 'packet_filters.c', 'packet_ring.c', 'packet_sender.c',
    'port.c', 'port_table.c', 'rss_rules.c', 'rss_setup.c',
    dependencies: port_needs))
