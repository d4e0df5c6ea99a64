sources += files(
  'block_log_text.c',
  'diff_text.c',
  'entry.c',
  'style.c',
  'summary.c',
  'text.c',
)
