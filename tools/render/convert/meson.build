tools_sources += files(
  'call_graph.c',
  'callgrind.c',
  'dot.c',
  'folded.c',
)
