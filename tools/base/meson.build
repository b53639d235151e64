tools_sources += files(
  'failure.c',
  'folders.c',
  'pattern.c',
)
