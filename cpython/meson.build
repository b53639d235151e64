# These never allocate or lock, so the sampler, the dump code and the command all use them.
cpython_sources = files(
  'layout.c',
  'line_table.c',
  'objects.c',
  'recycled.c',
  'text.c',
)

# Only the command has these.
cpython_heap_sources = files(
  'heap/blocks.c',
  'heap/holders.c',
  'heap/memory.c',
  'heap/names.c',
  'heap/references.c',
  'heap/roots.c',
  'heap/search.c',
  'heap/types.c',
  'heap/unreached.c',
)
