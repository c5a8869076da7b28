unit_tests += {
  'control_socket': [files('test_server.c'), [serve_dep]],
  'serve_metrics': [files('test_metrics.c'), [serve_dep]],
  'serve_formats': [files('test_formats.c'), [reader_programs_dep]],
  'untrusted_socket': [files('test_untrusted_socket.c'), [serve_dep]],
  'ctl': [files('test_ctl.c'), [ctl_dep]],
}
