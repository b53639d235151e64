# The heaptally command, less main.c, so that the unit tests can link it too.
tools_sources = files(
  'analysis/demangle.c',
  'analysis/drop_frames.c',
  'analysis/estimate.c',
  'analysis/filter.c',
  'analysis/label_filter.c',
  'analysis/names.c',
  'analysis/pattern.c',
  'analysis/sampling.c',
  'analysis/wrappers.c',
  'cli/command.c',
  'cli/flag_kinds.c',
  'cli/shared_flags.c',
  'failure.c',
  'input/directory.c',
  'input/gunzip.c',
  'input/load.c',
  'input/pprof_fields.c',
  'input/pprof_read.c',
  'output/file.c',
  'output/human.c',
  'output/json.c',
  'output/message.c',
  'output/table.c',
  'output/text.c',
)
tools_sources += profile_proto[1]

tools_dependencies = [
  cc.find_library('iberty'),
  dependency('jansson'),
  dependency('libpcre2-8'),
  libm,
  protobuf_c,
  zlib,
]
