sources += files(
  'reader.c',
  'relay.c',
  'sorter.c',
  'trace.c',
)
