sources += files(
  'debug_index.c',
  'demangle.c',
  'role.c',
  'symbol_table.c',
  'symbolizer.c',
  'types.c',
)
