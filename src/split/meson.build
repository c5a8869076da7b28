programs += {'headgate-split': [
  files('../cmd/headgate-split.c', 'offline.c', 'reader.c', 'report.c', 'split.c', 'writer.c'),
  [builders_dep, pcap, dependency('zlib')]]}
