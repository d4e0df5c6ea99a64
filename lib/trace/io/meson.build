sources += files(
  'codec.c',
  'input.c',
  'text_input.c',
  'unwrap.c',
)
