alloc_sources += files(
  'atfork_hook.c',
  'blocked_signals.c',
  'confinement_hooks.c',
  'dump_triggers.c',
  'ending.c',
  'exec_hooks.c',
  'exit_hooks.c',
  'held_signals.c',
  'limit_hooks.c',
  'mapping_hooks.c',
  'other_threads.c',
  'python_pools.c',
)
