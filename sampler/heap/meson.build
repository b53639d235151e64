sampler_sources += files(
  'address_index.c',
  'heap.c',
  'peak.c',
)
