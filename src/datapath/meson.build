datapath_needs = [balance_dep, encrypted_dep, filter_dep, flow_dep, queue_dep, threads]
datapath_dep = declare_dependency(
  dependencies: datapath_needs,
  link_with: static_library('datapath',
    'buffer_budget.c', 'dataplane.c', 'flow_query.c', 'lcore_setup.c', 'prefault.c', 'respread.c', 'roles.c',
    'side_tables.c', 'steering.c',
    'fetch.c', 'heavy_pairs.c', 'lcore_rings.c', 'loop.c', 'receive.c', 'slot_queues.c', 'transmit.c',
    'order.c', 'merge.c', 'progress_steps.c', 'progress_table.c', 'segments.c', 'segments_wide.c', 'sequencer.c',
    'strays.c',
    'worker.c', 'parse_and_steer.c', 'parse_wide.c', 'nic_hash.c',
    'fragments.c', 'drop_duplicates.c', 'track.c', 'apply_rules.c',
    'place.c', 'shunt_after.c', 'shunt_encrypted.c', 'shunt_on_request.c', 'dispatch.c', 'trim_copies.c',
    'count_unseen.c', 'inherited.c', 'join_wrappers.c', 'record.c',
    dependencies: datapath_needs))
