tools_sources += files(
  'check_report.c',
  'checker.c',
  'exit_caller.c',
  'suppressions.c',
  'tracer.c',
)
