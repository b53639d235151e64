tools_sources += files(
  'ask_command.c',
  'ask_process.c',
  'looks.c',
)
