sampler_sources += files(
  'address_index.c',
  'countdown.c',
  'events.c',
  'heap.c',
  'lifetimes.c',
  'peak.c',
)
