project('headgate', 'c',
  version: '0.2.0',
  license: 'BSD-3-Clause',
  meson_version: '>= 1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'optimization=3', 'debug=true'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DALLOW_EXPERIMENTAL_API',
  '-DHG_VERSION="@0@"'.format(meson.project_version()),
  '-fno-strict-aliasing',
  '-fno-tree-slp-vectorize', # it joins pairs of scalar stores at a cost to the hot path
  '-mtune=generic', # DPDK's -march would tune for a CPU of 2008
  '-Wshadow',
  '-Wmissing-prototypes',
  language: 'c')

dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')
bsd = dependency('libbsd')
jansson = dependency('jansson')
libevent = dependency('libevent')
pcap = dependency('libpcap')
threads = dependency('threads')
libm = cc.find_library('m')

pcap_library_dir = get_option('prefix') / get_option('libdir') / 'headgate'

# Each folder defines NAME_dep, and adds its programs as name: [sources, dependencies].
programs = {}
subdir('src/base')
subdir('src/packet')
subdir('src/encrypted')
subdir('src/filter')
subdir('src/eal')
subdir('src/config')
subdir('src/balance')
subdir('src/buffer')
subdir('src/flow')
subdir('src/record')
subdir('src/savefile')
subdir('src/port')
subdir('src/wire')
subdir('src/queue')
subdir('src/sensor')
subdir('src/datapath')
subdir('src/serve')
subdir('src/history')
subdir('src/secondary')
subdir('src/control')
subdir('agents')
subdir('src/ctl')
subdir('src/gen')
subdir('src/split')
subdir('src/host')

binaries = {}
foreach name, parts : programs
  binaries += {name: executable(name, parts[0], dependencies: parts[1], install: true)}
endforeach

# This is beside the programs, where they look for it when they are not installed.
shared_module('headgate-pcap', pcap_library_sources,
  c_args: paths_args, include_directories: headers, dependencies: [bsd, pcap], gnu_symbol_visibility: 'hidden',
  override_options: ['b_sanitize=none'], install: true, install_dir: pcap_library_dir)

subdir('configs')
subdir('docs/man')
subdir('tests/unit')
subdir('tests/fuzz')
subdir('tests/bench')
