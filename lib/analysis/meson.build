sources += files(
  'backtrace.c',
  'findings.c',
  'stack_advice.c',
  'verdict.c',
  'wording.c',
)
