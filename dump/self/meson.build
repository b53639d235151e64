# Only the library has these: they know the sampler.
self_dump_sources = files(
  'dump_file.c',
  'dump_name.c',
  'helper.c',
  'host_threads.c',
  'near_limit.c',
  'own_ledger.c',
  'own_profile.c',
  'own_thread.c',
  'timer_dumps.c',
)
