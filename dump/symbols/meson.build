dump_sources += files(
  'elf_file.c',
  'elf_memory.c',
  'perf_map.c',
  'sorted_places.c',
  'symbols.c',
)
