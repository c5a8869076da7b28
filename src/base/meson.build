headers = include_directories('..', '../../include', '../..')
base_dep = declare_dependency(
  include_directories: headers,
  dependencies: bsd,
  link_with: static_library('base', 'background.c', 'error.c', 'files.c', 'list.c', 'prefix.c', 'text.c', 'vectors.c',
    include_directories: headers, dependencies: bsd))
