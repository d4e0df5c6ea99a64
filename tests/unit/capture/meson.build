unit_tests += ['budget', 'placement', 'short_snapshots', 'thread_table']
