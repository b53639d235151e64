tools_sources += files(
  'file.c',
  'human.c',
  'json.c',
  'message.c',
  'progress.c',
  'table.c',
  'text.c',
)
