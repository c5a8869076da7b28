systemd_dir = get_option('prefix') / 'lib/systemd/system'
libexec_dir = get_option('prefix') / get_option('libexecdir') / 'headgate'
reload_commands = {'suricata': 'ExecReload=kill -USR2 $MAINPID', 'ipfixprobe': ''}

foreach primary : [
  {'program': 'headgate', 'config': 'headgate.yaml', 'description': 'headgate, the balancer for security sensors'},
  {'program': 'headgate-agent', 'config': 'agent.yaml', 'description': 'headgate agent for the sensors on this host'},
]
  values = primary + {
    'bindir': get_option('prefix') / get_option('bindir'),
    'libexecdir': libexec_dir,
    'dpdk': import('fs').read('dpdk.conf').strip(),
    'sandbox': import('fs').read('sandbox.conf').strip(),
  }
  configure_file(input: 'primary.service.in', output: primary['program'] + '.service',
    configuration: values, install_dir: systemd_dir)
  configure_file(input: 'feed.service.in', output: primary['program'] + '-feed@.service',
    configuration: values, install_dir: systemd_dir)
  foreach reader, reload : reload_commands
    configure_file(input: 'reader.service.in', output: primary['program'] + '-' + reader + '@.service',
      configuration: values + {'reader': reader, 'reload': reload}, install_dir: systemd_dir)
  endforeach
endforeach

install_data('start-reader', install_dir: libexec_dir, install_mode: 'rwxr-xr-x')
install_data('no-iommu.conf', install_dir: get_option('datadir') / 'doc/headgate/examples')
install_data('headgate.sysusers', rename: 'headgate.conf', install_dir: get_option('prefix') / 'lib/sysusers.d')
