dump_sources += files(
  'line_reader.c',
  'quiet_write.c',
  'settings.c',
  'units.c',
)
