tools_sources += files(
  'core_file.c',
  'ledger_failure.c',
  'ledger_file.c',
  'ledger_source.c',
  'pause.c',
  'pid.c',
  'proc_files.c',
  'process.c',
  'process_list.c',
  'rate_control.c',
  'snapshot_since.c',
  'thread_files.c',
)
