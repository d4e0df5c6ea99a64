sources += files(
  'diff_text.c',
  'entry.c',
  'lives_text.c',
  'style.c',
  'summary.c',
  'text.c',
)
