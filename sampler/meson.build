sampler_sources = files(
  'address_index.c',
  'chains.c',
  'heap.c',
  'labelled_sites.c',
  'labels.c',
  'ledger.c',
  'ledger_file.c',
  'lock.c',
  'modules.c',
  'pages.c',
  'peak.c',
  'rule_cache.c',
  'rule_probe.c',
  'sampler.c',
  'stacks.c',
  'unwind.c',
)

# Only for its headers: rule_probe.c says why it is not linked.
libunwind = dependency('libunwind-generic', version: '>= 1.6').partial_dependency(
  compile_args: true, includes: true)
