sources += files(
  'comparison.c',
  'digest.c',
  'digest_json.c',
)
