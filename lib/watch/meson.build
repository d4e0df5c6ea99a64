sources += files(
  'advice.c',
  'gauges.c',
  'procfs.c',
  'trend.c',
  'watch.c',
)
