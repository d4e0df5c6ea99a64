sources += files(
  'arch.c',
  'array.c',
  'build_id.c',
  'error.c',
  'file.c',
  'intern.c',
  'memory.c',
  'output.c',
  'span.c',
  'table.c',
  'text.c',
  'units.c',
)
