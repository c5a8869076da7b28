flow_dep = declare_dependency(
  dependencies: buffer_dep,
  link_with: static_library('flow', 'datagrams.c', 'dedup.c', 'shunts.c', 'table.c', 'top_flows.c',
    dependencies: [buffer_dep, dependency('libxxhash').partial_dependency(compile_args: true)]))
