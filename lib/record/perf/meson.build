sources += files(
  'anchors.c',
  'attachment.c',
  'ring.c',
  'short_snapshots.c',
  'tracepoint.c',
  'uprobes.c',
)
