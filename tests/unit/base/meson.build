unit_tests += ['containers', 'text']
