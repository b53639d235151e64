sampler_sources += files(
  'describe.c',
  'interpreter.c',
  'probed.c',
  'walk.c',
)
