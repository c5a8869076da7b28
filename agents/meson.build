reader_programs_dep = declare_dependency(
  dependencies: secondary_dep,
  link_with: static_library('reader_programs',
    'programs.c', 'count/count.c', 'ipfixprobe/ipfixprobe.c', 'suricata/suricata.c',
    dependencies: secondary_dep))

subdir('libpcap')

programs += {
  'headgate': [files('../src/cmd/headgate.c'), [control_dep, reader_programs_dep]],
  'headgate-agent': [files('agent/headgate-agent.c'), [control_dep, reader_programs_dep]],
}
