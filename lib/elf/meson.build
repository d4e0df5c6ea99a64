sources += files(
  'address_space.c',
  'call_sites.c',
  'debuginfod.c',
  'eh_frame.c',
  'elf_file.c',
  'loader.c',
  'module.c',
  'search.c',
)
