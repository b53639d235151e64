dump_sources += files(
  'page_counter.c',
  'resident.c',
  'untouched.c',
)
