history_needs = [record_dep, serve_dep, threads, dependency('libmd'), cc.find_library('resolv')]
history_dep = declare_dependency(
  dependencies: history_needs,
  link_with: static_library('history',
    'capture_sender.c', 'community_id.c', 'files.c', 'loss_watch.c', 'writer.c',
    dependencies: history_needs))
