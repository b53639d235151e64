sampler_sources += files(
  'describe.c',
  'interpreter.c',
  'layout.c',
  'line_table.c',
  'probed.c',
  'walk.c',
)
