sources += files(
  'budget.c',
  'build_id_cache.c',
  'debuggers.c',
  'live_unwinder.c',
  'perf_command.c',
  'perf_writer.c',
  'recorder.c',
  'recording_file.c',
  'rss.c',
  'sink.c',
  'thread_table.c',
  'transcriber.c',
)
