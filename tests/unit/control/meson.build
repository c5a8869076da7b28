unit_tests += {'journal': [files('test_journal.c'), [control_dep]]}
unit_tests += {'drain_file': [files('test_drain_file.c'), [control_dep]]}
