unit_tests += {'traffic': [files('test_traffic.c'), [gen_dep]]}
