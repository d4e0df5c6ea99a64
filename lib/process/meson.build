sources += files(
  'cgroup.c',
  'child.c',
  'hold.c',
  'proc.c',
  'procfs.c',
  'target_end.c',
)
