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
