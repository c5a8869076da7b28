unit_tests += {'journal': [files('test_journal.c'), [control_dep]]}
