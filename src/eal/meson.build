eal_needs = [base_dep, dpdk]
eal_dep = declare_dependency(
  dependencies: eal_needs,
  link_with: static_library('eal', 'cpus.c', 'eal.c', 'hugepages.c', 'lcores.c', 'leftovers.c', 'log.c',
    'interfaces.c', 'plan.c', 'prefix.c',
    dependencies: eal_needs))
