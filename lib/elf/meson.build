sources += files(
  'address_space.c',
  'debuginfod.c',
  'elf_file.c',
  'fit.c',
  'module.c',
  'search.c',
)
