# The ledger's writer, which the unit tests also drive by itself.
ledger_sources = files(
  'address_index.c',
  'chains.c',
  'heap.c',
  'labelled_sites.c',
  'ledger.c',
  'lock.c',
  'own_ledger.c',
  'pages.c',
  'peak.c',
  'stacks.c',
)
sampler_sources = ledger_sources + files(
  'labels.c',
  'ledger_file.c',
  'modules.c',
  'rule_cache.c',
  'rule_probe.c',
  'sampler.c',
  'unwind.c',
)
