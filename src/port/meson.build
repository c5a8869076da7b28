port_needs = [buffer_dep, eal_dep]
port_dep = declare_dependency(
  dependencies: port_needs,
  link_with: static_library('port', 'af_packet.c', 'drivers.c', 'port.c', 'port_table.c',
    dependencies: port_needs))
