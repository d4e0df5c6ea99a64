sources += files(
  'columns.c',
  'json.c',
  'report.c',
  'stack_text.c',
  'summary.c',
  'text.c',
)
