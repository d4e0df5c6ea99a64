sources += files(
  'advice.c',
  'gauges.c',
  'procfs.c',
  'series.c',
  'watch.c',
)
