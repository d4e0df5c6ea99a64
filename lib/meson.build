# In the order of their dependencies: a part uses only those before it.
sources = [built_in_probe_sets]
foreach part : [
  'base',
  'trace',
  'probeset',
  'stacks',
  'elf',
  'unwind',
  'symbols',
  'heap',
  'replay',
  'analysis',
  'report',
  'export',
  'watch',
  'capture',
]
  subdir(part)
endforeach

core = declare_dependency(
  link_with: static_library('core', sources, dependencies: libraries),
  include_directories: '.',
  dependencies: libraries,
)
