embed = find_program('../scripts/embed')
built_in_probe_sets = custom_target(
  input: [
    'extensions.json', 'fd.json', 'heap.json', 'jemalloc.json', 'mimalloc.json', 'mmap.json',
    'operator-new.json', 'tcmalloc.json',
  ],
  output: 'built_in_probe_sets.c',
  command: [embed, 'built_in_probe_sets', '@OUTPUT@', '@INPUT@'],
)
