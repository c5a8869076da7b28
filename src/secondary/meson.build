secondary_needs = [sensor_dep, serve_dep]
secondary_dep = declare_dependency(
  dependencies: secondary_needs,
  link_with: static_library('secondary',
    'attach.c', 'attach_feed.c', 'claims.c', 'eal_blocks.c', 'mp_sockets.c', 'process.c', 'quoting.c',
    'reader_environment.c', 'readers.c', 'runners.c', 'secondary.c', 'shared_heap.c', 'stopped.c',
    dependencies: secondary_needs))
