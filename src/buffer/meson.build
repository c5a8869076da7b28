buffer_dep = declare_dependency(
  dependencies: [base_dep, dpdk],
  link_with: static_library('buffer', 'arrival.c', 'pools.c', 'rings.c', dependencies: [base_dep, dpdk]))
