engine_needs = [balance_dep, config_dep, filter_dep, flow_dep, packet_dep, sensor_dep]
engine_dep = declare_dependency(
  dependencies: engine_needs,
  link_with: static_library('engine',
    'policy.c', 'snapshot.c', 'steering.c',
    'worker.c', 'sort.c', 'fragments.c', 'track.c', 'judge.c', 'dispatch.c', 'offline.c',
    'af_packet.c', 'budget.c', 'control_frame.c', 'crew.c', 'engine.c', 'loop.c', 'plan.c', 'ports.c', 'receive.c',
    'route.c', 'unwrap.c',
    dependencies: engine_needs))
