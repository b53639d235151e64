sampler_sources += files(
  'loaded_symbols.c',
  'lock.c',
  'pages.c',
  'thread_stack.c',
)
