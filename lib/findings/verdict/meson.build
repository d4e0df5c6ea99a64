sources += files(
  'curve.c',
  'rhythm.c',
  'verdict.c',
)
