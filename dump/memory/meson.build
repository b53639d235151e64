dump_sources += files(
  'jemalloc_layout.c',
  'jemalloc_walk.c',
  'page_counter.c',
  'resident.c',
  'untouched.c',
)
