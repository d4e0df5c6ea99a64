sources += files(
  'columns.c',
  'diff_json.c',
  'diff_text.c',
  'entry.c',
  'json.c',
  'json_value.c',
  'lives_text.c',
  'report.c',
  'stack_text.c',
  'style.c',
  'summary.c',
  'text.c',
)
