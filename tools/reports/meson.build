tools_sources += files(
  'diff_report.c',
  'leaks_report.c',
  'report_parts.c',
  'top_report.c',
  'top_watch.c',
)
