tools_sources += files(
  'callers.c',
  'cython_names.c',
  'demangle.c',
  'name_pattern.c',
  'names.c',
  'python_frames.c',
  'runtime_frames.c',
  'skipped_frames.c',
)
