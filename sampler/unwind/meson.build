sampler_sources += files(
  'modules.c',
  'rule_cache.c',
  'rule_probe.c',
  'unwind.c',
)
