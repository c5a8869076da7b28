# What scripts/bench runs beside the product. None is installed.
wanted = not get_option('tests').disabled()
shared_module('bench-source', 'source.c', name_prefix: '', dependencies: [gen_dep, dpdk, threads],
  build_by_default: wanted)
shared_module('bench-replay', 'replay.c', name_prefix: '', dependencies: [base_dep, dpdk, threads],
  build_by_default: wanted)
shared_module('bench-reader', 'reader.c', name_prefix: '', dependencies: [base_dep, dpdk, threads],
  build_by_default: wanted)
executable('bench-handoff', 'handoff.c', dependencies: [base_dep, dpdk], build_by_default: wanted)
executable('bench-crossing', 'crossing.c', dependencies: [base_dep, threads], build_by_default: wanted)
