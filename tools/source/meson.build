tools_sources += files(
  'directory.c',
  'dump_catalog.c',
  'ending_dumps.c',
  'ledger_load.c',
  'load.c',
  'other_processes.c',
  'service_history.c',
  'service_load.c',
  'service_series.c',
  'window.c',
)
