sources += files(
  'input.c',
  'perf_header.c',
  'perf_metadata.c',
  'perf_reader.c',
  'perf_sample.c',
  'perf_stream.c',
  'script_frame.c',
  'script_line.c',
  'script_reader.c',
  'sorter.c',
  'trace.c',
  'tracing_data.c',
)
