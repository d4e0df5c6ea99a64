sources += files(
  'backtrace.c',
  'block_log.c',
  'findings.c',
  'groups.c',
  'growth.c',
  'judging.c',
  'runtime.c',
  'suppressions_match.c',
  'suppressions_read.c',
)
