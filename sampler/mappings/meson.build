sampler_sources += files(
  'mapping_events.c',
  'mappings.c',
  'range_tree.c',
)
