unit_tests += ['thinning', 'trend']
