tools_sources += files(
  'comparison.c',
  'coverage.c',
  'ending.c',
  'estimate.c',
  'facts.c',
  'holdings.c',
  'label_sums.c',
  'lifetimes.c',
  'members.c',
  'memory_account.c',
  'rows.c',
  'sampling.c',
)
