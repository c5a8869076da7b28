readers_needs = [serve_dep, paths_dep, dpdk]
readers_dep = declare_dependency(
  dependencies: readers_needs,
  link_with: static_library('readers',
    'attach.c', 'ipfixprobe.c', 'process.c', 'quoting.c', 'readers.c', 'secondary.c', 'setting.c', 'suricata.c',
    dependencies: readers_needs))
