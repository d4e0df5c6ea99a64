sources += files(
  'arch.c',
  'decode_x86.c',
)
