sampler_sources += files(
  'chains.c',
  'frames.c',
  'labelled_sites.c',
  'ledger.c',
  'ledger_file.c',
  'sites.c',
  'stacks.c',
)
