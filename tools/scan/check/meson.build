tools_sources += files(
  'check_report.c',
  'checker.c',
  'exit_caller.c',
  'lost_stacks.c',
  'suppressions.c',
  'tracer.c',
)
