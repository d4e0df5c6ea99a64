sources += files(
  'audit.c',
  'backtracer.c',
  'binding.c',
  'pass.c',
  'replay.c',
)
