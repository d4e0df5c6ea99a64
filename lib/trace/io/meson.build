sources += files(
  'codec.c',
  'decoder.c',
  'input.c',
  'text_input.c',
)
