jemalloc_sources += files(
  'give_back.c',
  'handle.c',
  'statistics.c',
)

# jemalloc is linked in with its entry points renamed, so that malloc ends in a direct jump. Its
# C++ object is never pulled in, since the shim defines all that is in it. Each object starts a
# cache line, or any change in the size of our own code would move the benchmark by 1 to 2%.
jemalloc = custom_target('jemalloc',
  input: ['renames.txt', jemalloc_archive],
  output: 'libjemalloc_renamed.a',
  command: [find_program('objcopy'), '--redefine-syms', '@INPUT0@',
            '--set-section-alignment=.text=64', '@INPUT1@', '@OUTPUT@'],
)

# Readers may walk jemalloc's private structures only if a probe has proved their layout against
# this very archive. A cross build can do so only with an exe_wrapper.
configure_file(output: 'version.h',
  configuration: {'JEMALLOC_ARCHIVE_VERSION': '"@0@"'.format(jemalloc_version)},
)
if not fs.read('../../dump/memory/jemalloc_layout.c').contains('"@0@"'.format(jemalloc_version))
  error('heaptally does not know the layout of jemalloc', jemalloc_version + '.',
        'dump/memory/jemalloc_layout.c says how to add one.')
endif
if not meson.can_run_host_binaries()
  error('A cross build needs an exe_wrapper, to prove the layout of jemalloc')
endif
jemalloc_probe = executable('jemalloc_probe',
  'cache_proof.c', 'cache_trial.S', 'probe.c', 'statistics.c',
  # Its jemalloc is not renamed, and malloc changes memory that it looks at.
  c_args: ['-Dje_mallctl=mallctl', '-fno-builtin'],
  link_args: '-no-pie', # or cache_trial.S could not refer to a symbol that is missing
  include_directories: includes,
  link_with: dump_archive,
  dependencies: declare_dependency(link_args: [jemalloc_archive, '-lm']),
)
jemalloc_sources += custom_target('jemalloc_proof',
  output: 'proof.h',
  command: [jemalloc_probe],
  env: {'MALLOC_CONF': ''},
  capture: true,
)
