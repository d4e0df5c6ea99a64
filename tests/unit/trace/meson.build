unit_tests += ['damage', 'script', 'sorter']
