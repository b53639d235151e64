sampler_sources += files(
  'describe.c',
  'interpreter.c',
  'layout.c',
  'line_table.c',
  'walk.c',
)
