tools_sources += files(
  'launch.c',
  'library.c',
  'program.c',
  'relay.c',
  'sanitizer.c',
  'supervisor.c',
)
