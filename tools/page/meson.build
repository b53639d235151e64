# The report page: the code that packs its data, and the files that are built into the command.
tools_sources += files(
  'catalogue.c',
  'document.c',
  'findings.c',
  'page.c',
  'payload.c',
  'spans.c',
)

# The command's own interval code, for the page. It takes only mathematics from the C library.
statistics_wasm = custom_target(
  input: files('statistics_wasm.c', '../analysis/stats/estimate.c'),
  output: 'statistics.wasm',
  depend_files: files('../analysis/stats/estimate.h', '../analysis/stats/sampling.h'),
  command: [
    find_program('clang'), '--target=wasm32-wasi', '-std=c11', '-D_GNU_SOURCE', '-O2', '-Wall',
    '-I' + meson.project_source_root(), '-nostdlib', '-Wl,--no-entry,--strip-all',
    '@INPUT@', '-lc', '-o', '@OUTPUT@',
  ],
)

tools_sources += custom_target(
  input: [web_files, statistics_wasm],
  output: 'assets.c',
  command: [find_program('python3'), files('embed.py'), '@OUTPUT@', '@INPUT@'],
)
