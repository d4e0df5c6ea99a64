sources += files(
  'decoder.c',
  'directory.c',
  'header.c',
  'metadata.c',
  'reader.c',
  'sample.c',
  'stream.c',
  'tracing_data.c',
)
