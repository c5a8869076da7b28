programs += {'headgate-split': [
  files('../cmd/headgate-split.c', '../ctl/reply.c', '../ctl/unseen.c', 'merge.c', 'offline.c',
    'pcapng.c', 'reader.c', 'report.c', 'split.c', 'stream.c', 'writer.c'),
  [builders_dep, savefile_dep, pcap, dependency('libarchive'), dependency('zlib')]]}
