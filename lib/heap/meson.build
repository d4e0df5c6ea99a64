sources += files(
  'activity.c',
  'heap.c',
  'history.c',
  'ledger.c',
  'lineage.c',
  'pairing.c',
  'ranges.c',
  'rewind.c',
)
