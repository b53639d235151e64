leak_sources = files(
  'leak_births.c',
  'leak_reasons.c',
  'leak_report.c',
  'leak_series.c',
  'leak_study.c',
)
tools_sources += leak_sources
