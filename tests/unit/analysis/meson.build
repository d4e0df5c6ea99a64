unit_tests += ['verdicts']
