queue_dep = declare_dependency(
  dependencies: [record_dep, wire_dep],
  link_with: static_library('queue', 'admission.c', 'feed_memory.c', 'feed_queue.c',
    'parking.c', 'shared_ring.c', 'txq.c',
    c_args: '-DHG_SHEDDING=@0@'.format(get_option('shedding').to_int()),
    dependencies: [record_dep, wire_dep]))
