feed_socket_dep = declare_dependency(
  dependencies: paths_dep,
  link_with: static_library('feed_socket', 'feed_socket.c', dependencies: paths_dep))

connection_dep = declare_dependency(
  dependencies: [base_dep, jansson],
  link_with: static_library('connection', 'connection.c', dependencies: [base_dep, jansson]))

serve_needs = [base_dep, connection_dep, feed_socket_dep, dpdk, jansson, libevent]
serve_dep = declare_dependency(
  dependencies: serve_needs,
  link_with: static_library('serve',
    'escape.c', 'http_limits.c', 'listener.c', 'metrics.c', 'prometheus.c', 'request.c', 'server.c',
    'telemetry.c', 'unix_socket.c', 'untrusted_socket.c',
    dependencies: serve_needs))
