unit_tests += ['ledger', 'ranges']
