sources += files(
  'columns.c',
  'diff_json.c',
  'folded.c',
  'gate.c',
  'json.c',
  'json_value.c',
  'pprof.c',
  'protobuf.c',
  'report.c',
  'stack_text.c',
)
