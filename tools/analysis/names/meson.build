tools_sources += files(
  'callers.c',
  'demangle.c',
  'name_pattern.c',
  'names.c',
  'skipped_frames.c',
)
