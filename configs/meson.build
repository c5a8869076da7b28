subdir('systemd')

completion_dir = get_option('datadir') / 'bash-completion/completions'
install_data('completion/headgate.bash', rename: 'headgate', install_dir: completion_dir)
foreach name : ['agent', 'count', 'gen', 'host', 'split']
  install_symlink('headgate-' + name, pointing_to: 'headgate', install_dir: completion_dir)
endforeach
install_symlink('headgatectl', pointing_to: 'headgate', install_dir: completion_dir)

# All the rest of this folder is examples.
install_subdir('.', strip_directory: true, install_dir: get_option('datadir') / 'doc/headgate/examples',
  exclude_directories: ['completion', 'systemd'], exclude_files: 'meson.build')
