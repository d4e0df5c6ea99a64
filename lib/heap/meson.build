sources += files(
  'heap.c',
  'history.c',
  'ledger.c',
  'pairing.c',
  'ranges.c',
)
