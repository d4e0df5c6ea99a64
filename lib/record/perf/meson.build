sources += files(
  'anchors.c',
  'attachment.c',
  'event_set.c',
  'ring.c',
  'short_snapshots.c',
  'tracepoint.c',
  'uprobes.c',
)
