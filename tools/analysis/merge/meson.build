tools_sources += files(
  'copier.c',
  'inheritance.c',
  'merge.c',
  'merge_facts.c',
  'service.c',
)
