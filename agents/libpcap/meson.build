# It is loaded into other programs, so it has its own copy of what it needs, hidden and without a sanitizer.
pcap_library_sources = files('capture.c', 'connection.c', 'handle.c', 'mapping.c', 'pcap_read.c', 'pcap_setup.c',
  '../../src/base/error.c', '../../src/base/files.c', '../../src/base/list.c',
  '../../src/config/paths.c', '../../src/serve/feed_socket.c')
