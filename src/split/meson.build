programs += {'headgate-split': [
  files('../cmd/headgate-split.c', 'reader.c', 'report.c', 'split.c', 'writer.c'),
  [engine_dep, pcap, dependency('zlib')]]}
