unit_tests += {
  'filter_syntax': [files('syntax_test.c', 'fixture.c'), [filter_dep]],
  'filter_match': [files('match_test.c', 'model.c', 'fixture.c'), [filter_dep, config_dep]],
}

executable('bench_rules', 'bench.c', 'fixture.c',
  dependencies: [filter_dep, config_dep, cmocka], include_directories: include_directories('..'))
