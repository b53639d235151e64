tools_sources += files(
  'catalog.c',
  'load.c',
  'moments.c',
  'pair.c',
  'processes.c',
  'read_file.c',
  'series.c',
  'window.c',
)
