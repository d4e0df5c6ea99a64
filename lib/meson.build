# In the order of their dependencies: a part uses only those before it.
sources = [built_in_probe_sets]
foreach part : [
  'base',
  'base/io',
  'arch',
  'trace/io',
  'trace',
  'trace/perf',
  'trace/script',
  'probeset',
  'stacks',
  'elf',
  'unwind',
  'symbols',
  'heap',
  'replay',
  'findings/verdict',
  'findings',
  'findings/diff',
  'report/words',
  'report/text',
  'report/html',
  'report',
  'process',
  'watch',
  'plan',
  'record/perf',
  'record',
]
  subdir(part)
endforeach

core = declare_dependency(
  link_with: static_library('core', sources, dependencies: libraries),
  include_directories: '.',
  dependencies: libraries,
)
