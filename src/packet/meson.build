packet_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library('packet', 'home.c', 'key.c', 'link.c', 'mpls.c', 'parse.c', 'trim.c',
    dependencies: base_dep))
