sources += files(
  'curve.c',
  'period.c',
  'verdict.c',
)
