unit_tests += ['placement', 'short_snapshots', 'thread_table']
