tools_sources += files(
  'launch.c',
  'library.c',
  'program.c',
  'relay.c',
  'runtimes.c',
  'supervisor.c',
)
