sources += files(
  'backtrace.c',
  'findings.c',
  'stack_advice.c',
)
