dump_sources += files(
  'allocator_state.c',
  'jemalloc_counters.c',
  'jemalloc_layout.c',
  'jemalloc_walk.c',
  'own_memory.c',
  'page_counter.c',
  'resident.c',
  'untouched.c',
)
