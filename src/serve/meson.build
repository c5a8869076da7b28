serve_needs = [base_dep, dpdk, jansson, libevent]
serve_dep = declare_dependency(
  dependencies: serve_needs,
  link_with: static_library('serve',
    'escape.c', 'http_limits.c', 'listener.c', 'metrics.c', 'prometheus.c', 'request.c', 'server.c',
    'telemetry.c',
    dependencies: serve_needs))
