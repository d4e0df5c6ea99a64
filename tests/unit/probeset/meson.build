unit_tests += ['meaning']
