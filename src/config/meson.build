# paths.h would hide the C library's, so this folder is not on its own include path.
paths_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library('paths', 'list.c', 'paths.c',
    implicit_include_directories: false, dependencies: base_dep))

config_needs = [paths_dep, dpdk]
config_dep = declare_dependency(
  dependencies: config_needs,
  link_with: static_library('config',
    'eal.c', 'eal_files.c', 'eal_log.c', 'eal_plan.c',
    implicit_include_directories: false, dependencies: config_needs))
