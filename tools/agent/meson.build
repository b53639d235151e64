tools_sources += files(
  'export.c',
  'follow_target.c',
  'follower.c',
  'loopback.c',
  'secret.c',
  'sites.c',
  'trim.c',
)
