# One page a line; NAME.SECTION is built from NAME.SECTION.scd.
man_pages = [
  'headgatectl.1',
  'headgate.8',
  'headgate.yaml.5',
  'headgate-agent.8',
  'headgate-count.1',
  'headgate-gen.1',
  'headgate-split.1',
  'headgate-host.8',
  'headgate.service.5',
  'headgate-history.5',
  'headgate-rules.5',
  'headgate-conversations.7',
  'headgate-inputs.7',
  'headgate-metrics.7',
  'headgate-overload.7',
  'headgate-readers.7',
  'headgate-sensors.7',
]

scdoc = find_program('scdoc', native: true)
foreach page : man_pages
  custom_target(page,
    input: page + '.scd',
    output: page,
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[-1])
endforeach
