sampler_sources += files(
  'loaded_code.c',
  'loaded_symbols.c',
  'lock.c',
  'pages.c',
  'thread_stack.c',
)
