sampler_sources += files(
  'find_object.c',
  'loaded_code.c',
  'loaded_symbols.c',
  'lock.c',
  'pages.c',
  'thread_stack.c',
)
