sources += files(
  'expression.c',
  'rule.c',
  'unwinder.c',
)
