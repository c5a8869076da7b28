balance_dep = declare_dependency(
  dependencies: [base_dep, libm],
  link_with: static_library('balance', 'layout.c', 'load.c', 'standing.c', dependencies: [base_dep, libm]))
