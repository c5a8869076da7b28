unit_tests += {'journal': [files('test_journal.c'), [control_dep]]}
unit_tests += {'connection_file': [files('test_connection_file.c'), [control_dep]]}
