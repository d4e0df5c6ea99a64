sources += files(
  'budget.c',
  'build_id_cache.c',
  'debuggers.c',
  'perf_command.c',
  'perf_writer.c',
  'recorder.c',
  'recording_file.c',
  'sink.c',
  'thread_table.c',
  'transcriber.c',
)
