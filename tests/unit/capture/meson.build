unit_tests += ['placement', 'short_snapshots']
