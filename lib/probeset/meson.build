sources += files(
  'meaning.c',
)
