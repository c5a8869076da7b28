# The splitter needs the builders and nothing else of control.
builders_needs = [config_dep, datapath_dep, jansson, sensor_dep]
builders_dep = declare_dependency(
  dependencies: builders_needs,
  link_with: static_library('builders', 'dataplane_builder.c', 'policy_builder.c', 'snapshot_builder.c',
    'unseen.c',
    dependencies: builders_needs))

control_needs = [builders_dep, history_dep, secondary_dep, serve_dep, dependency('libsystemd'),
  dependency('libxxhash').partial_dependency(compile_args: true)]
control_dep = declare_dependency(
  dependencies: control_needs,
  link_with: static_library('control',
    'agent_health.c', 'commands.c', 'control.c', 'endpoints.c', 'group_table.c', 'inspect.c', 'journal.c', 'journal_file.c',
    'ledger.c', 'state.c', 'reload.c',
    'connection_file.c', 'connection_keeper.c', 'connection_save.c',
    'feed_cursor.c', 'feed_listener.c', 'feed_reserve.c', 'feed_server.c',
    'port_report.c', 'sensor_health.c', 'sensor_table.c', 'service.c', 'shunt_commands.c', 'shunt_key.c', 'shunt_list.c',
    'rule_hits.c', 'switchover.c', 'watch.c',
    'captures.c', 'incidents.c',
    dependencies: control_needs))
