tools_sources += files(
  'check_report.c',
  'checker.c',
  'exit_caller.c',
  'suppressions.c',
  'system_code.c',
  'tracer.c',
  'valgrind_stacks.c',
)
