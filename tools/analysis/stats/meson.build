tools_sources += files(
  'comparison.c',
  'estimate.c',
  'facts.c',
  'label_sums.c',
  'memory_account.c',
  'rows.c',
  'sampling.c',
)
