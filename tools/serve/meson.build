tools_sources += files(
  'connections.c',
  'cumulative.c',
  'feed.c',
  'history.c',
  'http.c',
  'listener.c',
  'metrics.c',
  'pprof_routes.c',
  'reading.c',
  'routes.c',
  'server.c',
  'window.c',
)
