dump_sources += files(
  'elf_file.c',
  'symbols.c',
)
