unit_tests += ['series', 'thinning']
