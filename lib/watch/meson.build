sources += files(
  'advice.c',
  'gauges.c',
  'series.c',
  'watch.c',
)
