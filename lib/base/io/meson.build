sources += files(
  'destination.c',
  'ending.c',
  'file.c',
  'json_stream.c',
  'output.c',
)
