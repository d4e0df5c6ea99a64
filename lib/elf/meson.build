sources += files(
  'address_space.c',
  'elf_file.c',
  'module.c',
  'search.c',
)
