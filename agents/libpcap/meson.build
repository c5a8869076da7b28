feed_reader_sources = files('capture.c', 'connection.c', 'mapping.c')

# The library is loaded into other programs, so it has its own copy of all it needs, without a sanitizer.
pcap_library_sources = feed_reader_sources + files('handle.c', 'pcap_read.c', 'pcap_setup.c',
  '../../src/base/error.c', '../../src/base/files.c', '../../src/base/list.c',
  '../../src/config/paths.c', '../../src/serve/feed_socket.c')

# This is for the fuzzer.
feed_reader_dep = declare_dependency(
  dependencies: [feed_socket_dep, pcap],
  link_with: static_library('feed_reader', feed_reader_sources,
    dependencies: [feed_socket_dep, pcap], build_by_default: false))
