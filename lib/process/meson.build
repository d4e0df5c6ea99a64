sources += files(
  'cgroup.c',
  'child.c',
  'hold.c',
  'proc.c',
  'target_end.c',
)
