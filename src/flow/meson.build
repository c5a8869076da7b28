flow_dep = declare_dependency(
  dependencies: buffer_dep,
  link_with: static_library('flow', 'capacity.c', 'datagrams.c', 'dedup.c', 'digest.c', 'eviction.c', 'shunts.c',
    'listing.c', 'slots.c', 'table.c', 'top_flows.c',
    dependencies: [buffer_dep, dependency('libxxhash').partial_dependency(compile_args: true)]))
