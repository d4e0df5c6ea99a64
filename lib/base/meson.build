sources += files(
  'array.c',
  'build_id.c',
  'error.c',
  'intern.c',
  'memory.c',
  'span.c',
  'table.c',
  'text.c',
  'units.c',
)
