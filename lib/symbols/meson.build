sources += files(
  'debug_index.c',
  'demangle.c',
  'symbol_table.c',
  'symbolizer.c',
  'types.c',
)
