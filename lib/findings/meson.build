sources += files(
  'backtrace.c',
  'findings.c',
  'groups.c',
  'growth.c',
  'judging.c',
  'lives.c',
  'runtime.c',
  'suppressions_match.c',
  'suppressions_read.c',
)
