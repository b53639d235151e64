tools_sources += files(
  'command.c',
  'flag_kinds.c',
  'shared_flags.c',
)
