tools_sources += files(
  'account.c',
  'diff.c',
  'holders.c',
  'leaks.c',
  'lifetimes.c',
  'selection.c',
  'top.c',
  'why.c',
  'why_advice.c',
  'why_rows.c',
)
