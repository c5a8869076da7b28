host_modules = get_option('prefix') / get_option('datadir') / 'headgate'
install_subdir('headgate_host', install_dir: host_modules, exclude_directories: '__pycache__')

# One launcher runs from the build folder, the other once installed.
configure_file(input: 'headgate-host.in', output: 'headgate-host', configuration: {
  'version': meson.project_version(),
  'modules': meson.current_source_dir(),
  'programs': meson.project_build_root(),
})
install_data(
  configure_file(input: 'headgate-host.in', output: 'headgate-host.installed', configuration: {
    'version': meson.project_version(),
    'modules': host_modules,
    'programs': get_option('prefix') / get_option('bindir'),
  }),
  rename: 'headgate-host', install_dir: get_option('bindir'), install_mode: 'rwxr-xr-x')
