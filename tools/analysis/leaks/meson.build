leak_sources = files(
  'leak_births.c',
  'leak_buffers.c',
  'leak_growth.c',
  'leak_reasons.c',
  'leak_report.c',
  'leak_series.c',
  'leak_steady.c',
  'leak_study.c',
  'leak_turnover.c',
  'timeline.c',
  'trend.c',
)
tools_sources += leak_sources
