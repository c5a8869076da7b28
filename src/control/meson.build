control_needs = [engine_dep, readers_dep, serve_dep, dependency('libsystemd')]
control_dep = declare_dependency(
  dependencies: control_needs,
  link_with: static_library('control',
    'answerer.c', 'commands.c', 'control.c', 'endpoints.c', 'inspect.c', 'ledger.c', 'path.c', 'prober.c',
    'reload.c', 'roster.c', 'service.c', 'shunt_list.c', 'watch.c',
    dependencies: control_needs))

programs += {
  'headgate': [files('../cmd/headgate.c'), [control_dep]],
  'headgate-agent': [files('../../agents/headgate-agent.c'), [control_dep]],
}
