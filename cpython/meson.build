# These never allocate or lock, so the sampler, the dump code and the command all use them.
cpython_sources = files(
  'layout.c',
  'line_table.c',
  'text.c',
)
