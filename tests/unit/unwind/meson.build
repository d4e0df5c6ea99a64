unit_tests += ['address_space', 'names', 'walker']
