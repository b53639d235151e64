tools_sources += files(
  'account_report.c',
  'diff_report.c',
  'gate.c',
  'holders_report.c',
  'json.c',
  'leaks_report.c',
  'lifetimes_report.c',
  'report_parts.c',
  'stack_rows.c',
  'table.c',
  'top_report.c',
  'why_report.c',
)
