sampler_sources = files(
  'capture.c',
  'fork.c',
  'guard.c',
  'label_ring.c',
  'labels.c',
  'sampler.c',
)
subdir('os')
subdir('ledger')
subdir('python')
subdir('unwind')
subdir('heap')
subdir('mappings')
