alloc_sources += files(
  'atfork_hook.c',
  'blocked_signals.c',
  'confinement_hooks.c',
  'dump_triggers.c',
  'ending.c',
  'exec_hooks.c',
  'held_signals.c',
  'mapping_hooks.c',
)
