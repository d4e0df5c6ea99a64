cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

# Each folder adds the names of its test_NAME.c files.
foreach part : ['base', 'trace', 'probeset', 'unwind', 'heap', 'analysis', 'export', 'capture']
  unit_tests = []
  subdir('unit' / part)
  foreach name : unit_tests
    program = executable(
      f'test_@part@_@name@',
      'unit' / part / f'test_@name@.c',
      include_directories: 'unit',
      dependencies: [core, cmocka],
    )
    test(f'@part@/@name@', program, env: {'FUZZ_CORPUS': meson.current_source_dir() / 'fuzz/corpus'}, timeout: 300)
  endforeach
endforeach

subdir('fuzz')
