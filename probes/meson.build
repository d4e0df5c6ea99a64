embed = find_program('../scripts/embed')
built_in_probe_sets = custom_target(
  input: ['heap.json'],
  output: 'built_in_probe_sets.c',
  command: [embed, 'built_in_probe_sets', '@OUTPUT@', '@INPUT@'],
)
