tools_sources += files(
  'callers.c',
  'demangle.c',
  'name_pattern.c',
  'names.c',
  'python_frames.c',
  'skipped_frames.c',
)
