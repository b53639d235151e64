sampler_sources = files(
  'labels.c',
  'sampler.c',
)
subdir('os')
subdir('ledger')
subdir('unwind')
subdir('heap')
