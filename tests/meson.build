cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

# unit/ mirrors lib/: PART/NAME is unit/PART/test_NAME.c.
fs = import('fs')
only_here = host_machine.cpu_family() == 'x86_64' ? ['gate/code/detour'] : []
foreach name : only_here + [
  'account/conclusion',
  'account/past/course',
  'account/trend',
  'arch/arm64_decoder',
  'base/containers',
  'base/text',
  'elf/address_space',
  'findings/cause/causes',
  'findings/gather',
  'findings/verdict/verdicts',
  'gate/remote/seccomp',
  'heap/ledger',
  'heap/ranges',
  'monitor/history',
  'plan/placement',
  'probeset/meaning',
  'process/image/filter',
  'record/budget',
  'record/perf/short_snapshots',
  'record/thread_table',
  'replay/backtracer',
  'report/html/thinning',
  'scan/graph/graph',
  'scan/heap/blocks',
  'scan/heap/glibc',
  'scan/names/spans',
  'scan/snapshots/difference',
  'symbols/names',
  'trace/damage',
  'trace/script/script',
  'trace/sorter',
  'unwind/walker',
  'watch/series',
  'watch/smaps',
  'watch/summary',
]
  program = executable(
    'test_' + name.underscorify(),
    'unit' / fs.parent(name) / 'test_@0@.c'.format(fs.name(name)),
    include_directories: 'unit',
    dependencies: [core, cmocka],
  )
  test(name, program, env: {'FUZZ_CORPUS': meson.current_source_dir() / 'fuzz/corpus'}, timeout: 300)
endforeach

if not get_option('libfuzzer')
  # A sanitizer would replace the malloc that it is stepped through.
  heap_churn = executable(
    'heap_churn',
    '../test-data/programs/heap_churn.c',
    dependencies: dependency('threads'),
    override_options: ['b_sanitize=none'],
  )
  stepping = executable(
    'test_scan_graph_stepping',
    'unit/scan/graph/test_stepping.c',
    include_directories: 'unit',
    dependencies: [core, cmocka],
  )
  test('scan/graph/stepping', stepping, args: heap_churn, timeout: 600, suite: 'long')
endif

subdir('fuzz')
