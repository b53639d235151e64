tools_sources += files(
  'age.c',
  'drop_frames.c',
  'filter.c',
  'label_filter.c',
)
