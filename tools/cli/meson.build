tools_sources += files(
  'command.c',
  'flag_kinds.c',
  'output.c',
  'shared_flags.c',
)
