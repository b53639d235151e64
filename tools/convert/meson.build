tools_sources += files(
  'callgrind.c',
  'folded.c',
)
