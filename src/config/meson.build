paths_args = '-DHG_PCAP_LIBRARY_DIR="@0@"'.format(pcap_library_dir)
# paths.h would hide the C library's, so this folder is not on its own include path.
paths_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library('paths', 'paths.c', c_args: paths_args,
    implicit_include_directories: false, dependencies: base_dep))

config_needs = [paths_dep, eal_dep, packet_dep, dpdk, jansson, dependency('yaml-0.1')]
config_dep = declare_dependency(
  dependencies: config_needs,
  link_with: static_library('config',
    'arguments.c', 'checks.c', 'config.c', 'document.c', 'file.c', 'groups.c', 'help.c', 'options.c', 'reload.c',
    'sensors.c', 'settings.c', 'values.c',
    implicit_include_directories: false, dependencies: config_needs))
