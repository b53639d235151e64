tools_sources += files(
  'dwarf_file.c',
  'finder.c',
  'hint.c',
  'lookup_lines.c',
  'lookup_symbols.c',
  'object_file.c',
  'packed_sections.c',
  'symbolize.c',
)
