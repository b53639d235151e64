# The report page: the code that packs its data, and the files that are built into the command.
tools_sources += files(
  'catalogue.c',
  'document.c',
  'findings.c',
  'judgement.c',
  'page.c',
  'payload.c',
  'spans.c',
)

tools_sources += custom_target(
  input: web_files,
  output: 'assets.c',
  command: [find_program('python3'), files('embed.py'), '@OUTPUT@', '@INPUT@'],
)
