sources += files(
  'frame.c',
  'line.c',
  'reader.c',
  'sideband.c',
)
