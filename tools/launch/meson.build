tools_sources += files(
  'habits.c',
  'launch.c',
  'library.c',
  'program.c',
  'relay.c',
  'sanitizer.c',
  'supervisor.c',
)
