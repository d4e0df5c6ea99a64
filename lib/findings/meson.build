sources += files(
  'backtrace.c',
  'block_log.c',
  'findings.c',
  'gather.c',
  'groups.c',
  'growth.c',
  'judging.c',
  'runtime.c',
  'summary.c',
  'suppressions_match.c',
  'suppressions_read.c',
)
