dump_sources += files(
  'allocator_state.c',
  'jemalloc_counters.c',
  'jemalloc_layout.c',
  'jemalloc_walk.c',
  'own_memory.c',
  'mapped_pages.c',
  'page_counter.c',
  'pinned.c',
  'map_areas.c',
  'resident.c',
  'untouched.c',
)
