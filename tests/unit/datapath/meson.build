harness_dep = declare_dependency(
  include_directories: include_directories('.'),
  dependencies: [builders_dep, frames_dep],
  link_with: static_library('harness', 'harness.c', dependencies: [builders_dep, frames_dep],
    include_directories: include_directories('..')))

unit_tests += {
  'balance': [files('test_balance.c'), [balance_dep, packet_dep]],
  'pacing': [files('test_pacing.c'), [base_dep]],
  'bursts': [files('test_bursts.c'), [harness_dep]],
  'campus': [files('test_campus.c'), [harness_dep]],
  'flows': [files('test_flows.c'), [harness_dep]],
  'handover': [files('test_handover.c'), [harness_dep]],
  'merge': [files('test_merge.c'), [harness_dep]],
  'order': [files('test_order.c'), [harness_dep]],
  'queues': [files('test_queues.c'), [harness_dep]],
  'segments': [files('test_segments.c'), [harness_dep]],
  'shunts': [files('test_shunts.c'), [flow_dep]],
  'strays': [files('test_strays.c'), [harness_dep]],
  'vectors': [files('test_vectors.c'), [harness_dep]],
  'wire': [files('test_wire.c'), [harness_dep]],
  'worker': [files('test_worker.c', '../filter/model.c', '../filter/fixture.c'), [harness_dep]],
}
