alloc_sources += files(
  'api.c',
  'api_snapshot.c',
  'ticker.c',
)
