dump_sources += files(
  'ledger_parts.c',
  'ledger_scan.c',
  'pins.c',
  'read_sites.c',
  'read_stacks.c',
  'sample_merge.c',
  'snapshot.c',
  'snapshot_facts.c',
  'snapshot_locations.c',
  'snapshot_profile.c',
)
