unit_tests += ['trend']
