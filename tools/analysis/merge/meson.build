tools_sources += files(
  'merge.c',
  'merge_facts.c',
  'merge_overlap.c',
  'merge_tables.c',
  'subtract.c',
)
