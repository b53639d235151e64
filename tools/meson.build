# The heaptally command, less main.c, so that the unit tests can link it too.
tools_sources = files(
  'analysis/age.c',
  'analysis/callers.c',
  'analysis/comparison.c',
  'analysis/demangle.c',
  'analysis/drop_frames.c',
  'analysis/estimate.c',
  'analysis/filter.c',
  'analysis/label_filter.c',
  'analysis/label_sums.c',
  'analysis/leak_births.c',
  'analysis/leak_reasons.c',
  'analysis/leak_report.c',
  'analysis/leak_series.c',
  'analysis/leak_study.c',
  'analysis/memory_account.c',
  'analysis/names.c',
  'analysis/pattern.c',
  'analysis/rows.c',
  'analysis/sampling.c',
  'analysis/wrappers.c',
  'cli/command.c',
  'cli/flag_kinds.c',
  'cli/shared_flags.c',
  'commands/diff.c',
  'commands/run.c',
  'commands/tags.c',
  'commands/top.c',
  'commands/report.c',
  'failure.c',
  'input/directory.c',
  'input/gunzip.c',
  'input/load.c',
  'input/pprof_fields.c',
  'input/pprof_read.c',
  'launch/launch.c',
  'launch/library.c',
  'launch/program.c',
  'output/diff_report.c',
  'output/file.c',
  'output/human.c',
  'output/json.c',
  'output/message.c',
  'output/report_parts.c',
  'output/table.c',
  'output/text.c',
  'output/top_report.c',
)
tools_sources += profile_proto[1]

subdir('web')
subdir('page')
tools_sources += page_sources

tools_dependencies = [
  cc.find_library('iberty'),
  cc.find_library('resolv'), # base64
  dependency('jansson'),
  dependency('libpcre2-8'),
  libm,
  protobuf_c,
  zlib,
]
