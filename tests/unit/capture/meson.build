unit_tests += ['placement']
