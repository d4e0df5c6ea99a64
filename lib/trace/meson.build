sources += files(
  'reading.c',
  'relay.c',
  'sorter.c',
  'trace.c',
)
