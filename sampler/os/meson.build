sampler_sources += files(
  'lock.c',
  'pages.c',
  'thread_stack.c',
)
