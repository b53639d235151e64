# Only the library has these: they know the sampler.
trigger_sources = files(
  'dump_file.c',
  'dump_name.c',
  'helper.c',
  'host_threads.c',
  'near_limit.c',
  'own_profile.c',
  'own_thread.c',
  'quiet_write.c',
  'ticker.c',
  'timer_dumps.c',
)
