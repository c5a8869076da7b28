# The frame builder, which other tests and the fuzzers share.
frames_dep = declare_dependency(
  include_directories: include_directories('.'),
  link_with: static_library('frames', 'frames.c', 'wrappers.c', dependencies: base_dep,
    include_directories: include_directories('..')))

foreach name : ['parse', 'stacks', 'key', 'trim']
  unit_tests += {'packet_' + name: [files('test_' + name + '.c'), [packet_dep, frames_dep]]}
endforeach
