sources += files(
  'audit.c',
  'backtracer.c',
  'replay.c',
)
