foreach part : ['options', 'file', 'reload', 'eal']
  unit_tests += {'config_' + part: [files(part + '_test.c', 'fixture.c'), [config_dep]]}
endforeach
