tools_sources += files(
  'callers.c',
  'demangle.c',
  'names.c',
  'skipped_frames.c',
)
