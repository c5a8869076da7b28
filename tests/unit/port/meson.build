wrapped = []
foreach name : [
  'bus_name', 'lcore_count', 'flow_create', 'flow_validate',
  'eth_dev_adjust_nb_rx_tx_desc', 'eth_dev_close', 'eth_dev_configure', 'eth_dev_get_name_by_port',
  'eth_dev_fw_version_get',
  'eth_dev_get_port_by_name', 'eth_dev_info_get', 'eth_dev_rss_hash_conf_get', 'eth_dev_rss_hash_update',
  'eth_dev_rss_reta_update', 'eth_dev_start', 'eth_dev_stop', 'eth_promiscuous_enable', 'eth_promiscuous_get',
  'eth_read_clock', 'eth_rx_queue_setup', 'eth_stats_get', 'eth_timesync_enable', 'eth_timesync_read_time',
  'eth_tx_queue_setup', 'eth_xstats_get_by_id', 'eth_xstats_get_id_by_name',
]
  wrapped += '-Wl,--wrap=rte_' + name
endforeach
fake_nic_dep = declare_dependency(
  sources: files('fake_nic.c', 'nic_models.c'),
  compile_args: '-DSAMPLE_CONFIGURATION="@0@"'.format(meson.project_source_root() / 'configs/headgate.yaml'),
  link_args: wrapped)

unit_tests += {
  'drivers': [files('test_drivers.c'), [builders_dep, fake_nic_dep]],
  'ethtool': [files('test_ethtool.c'), [port_dep, declare_dependency(link_args: '-Wl,--wrap=ioctl')]],
  'ports': [files('test_ports.c'), [harness_dep]],
}
