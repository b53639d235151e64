sampler_sources += files(
  'chains.c',
  'labelled_sites.c',
  'ledger.c',
  'ledger_file.c',
  'stacks.c',
)
