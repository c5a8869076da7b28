record_needs = [buffer_dep, packet_dep, pcap]
record_dep = declare_dependency(
  dependencies: record_needs,
  link_with: static_library('record', 'capture.c', 'connection.c', 'losses.c', 'message_queue.c', 'recorder.c',
    dependencies: record_needs))
