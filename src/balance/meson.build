balance_dep = declare_dependency(
  dependencies: [base_dep, libm],
  link_with: static_library('balance', 'health.c', 'load.c', 'rendezvous.c', dependencies: [base_dep, libm]))
