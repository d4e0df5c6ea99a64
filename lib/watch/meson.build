sources += files(
  'advice.c',
  'gauge_reader.c',
  'gauges.c',
  'series.c',
  'watch.c',
)
