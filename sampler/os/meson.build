sampler_sources += files(
  'lock.c',
  'pages.c',
)
