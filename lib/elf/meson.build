sources += files(
  'address_space.c',
  'debuginfod.c',
  'eh_frame.c',
  'elf_file.c',
  'fit.c',
  'module.c',
  'search.c',
)
