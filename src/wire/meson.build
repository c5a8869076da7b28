wire_needs = [packet_dep, port_dep]
wire_dep = declare_dependency(
  dependencies: wire_needs,
  link_with: static_library('wire',
    'answerer.c', 'control_frame.c', 'path.c', 'prober.c', 'unwrap.c', 'wrap.c',
    dependencies: wire_needs))
