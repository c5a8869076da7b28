flow_dep = declare_dependency(
  dependencies: buffer_dep,
  link_with: static_library('flow', 'copies.c', 'datagrams.c', 'largest.c', 'shunts.c', 'table.c',
    dependencies: [buffer_dep, dependency('libxxhash').partial_dependency(compile_args: true)]))
