encrypted_dep = declare_dependency(
  dependencies: packet_dep,
  link_with: static_library('encrypted', 'quic.c', 'ssh.c', 'tcp.c', 'tls.c', dependencies: packet_dep))
