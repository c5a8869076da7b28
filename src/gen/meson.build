gen_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library('gen', 'traffic.c', 'traffic_init.c', dependencies: base_dep))

programs += {
  'headgate-gen': [files('../cmd/headgate-gen.c', 'sender.c', 'source.c', 'tool.c'), [gen_dep, config_dep, port_dep, pcap]],
  'headgate-count': [files('../cmd/headgate-count.c', 'counter.c', 'tool.c'), [config_dep, pcap]],
}
