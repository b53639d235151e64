dump_sources += files(
  'line_reader.c',
  'quiet_write.c',
  'seccomp_filter.c',
  'settings.c',
  'start_directory.c',
  'units.c',
)
