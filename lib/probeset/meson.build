sources += files(
  'meaning.c',
  'probe_set.c',
  'probe_set_json.c',
)
