tools_sources += files(
  'failure.c',
  'folders.c',
  'human.c',
  'interrupt.c',
  'key_table.c',
  'memory.c',
  'message.c',
  'pattern.c',
  'progress.c',
  'subtract.c',
  'text.c',
)
