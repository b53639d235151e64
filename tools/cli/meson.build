tools_sources += files(
  'command.c',
  'flag_kinds.c',
  'interrupt.c',
  'shared_flags.c',
  'window.c',
)
