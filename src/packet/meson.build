packet_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library('packet', 'capture_headers.c', 'home.c', 'join.c', 'key.c', 'link.c', 'mpls.c',
    'own_vxlan.c', 'parse.c', 'trim.c', 'udp_tunnels.c', 'untag.c', 'wireless.c',
    dependencies: base_dep))
