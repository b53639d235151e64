dump_sources += files(
  'ledger_scan.c',
  'sample_merge.c',
  'snapshot.c',
  'snapshot_facts.c',
  'snapshot_locations.c',
  'snapshot_profile.c',
)
