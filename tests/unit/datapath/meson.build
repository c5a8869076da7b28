harness_dep = declare_dependency(
  include_directories: include_directories('.'),
  dependencies: [builders_dep, frames_dep],
  link_with: static_library('harness', 'harness.c', dependencies: [builders_dep, frames_dep]))

fake_port = []
foreach name : ['dev_info_get', 'dev_configure', 'rx_queue_setup', 'dev_rss_reta_update', 'promiscuous_get',
                'promiscuous_enable']
  fake_port += '-Wl,--wrap=rte_eth_' + name
endforeach

unit_tests += {
  'balance': [files('test_balance.c'), [balance_dep, packet_dep]],
  'flows': [files('test_flows.c'), [harness_dep]],
  'ports': [files('test_ports.c'), [harness_dep, declare_dependency(link_args: fake_port)]],
  'queues': [files('test_queues.c'), [harness_dep]],
  'wire': [files('test_wire.c'), [harness_dep]],
  'worker': [files('test_worker.c', '../filter/model.c', '../filter/fixture.c'), [harness_dep]],
}
