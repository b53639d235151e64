tools_sources += files(
  'caveats.c',
  'diff_report.c',
  'gate.c',
  'holders_report.c',
  'leaks_report.c',
  'memory_report.c',
  'lifetimes_report.c',
  'report_parts.c',
  'stack_rows.c',
  'top_report.c',
  'top_watch.c',
)
