cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

# Each folder adds its tests as name: [sources, dependencies].
unit_tests = {}
subdir('packet')
subdir('encrypted')
subdir('filter')
subdir('config')
subdir('control')
subdir('datapath')
subdir('port')
subdir('serve')
subdir('gen')

foreach name, parts : unit_tests
  program = executable('test_' + name, parts[0],
    dependencies: [parts[1], cmocka], include_directories: include_directories('.'))
  test(name, program, timeout: 300)
endforeach
