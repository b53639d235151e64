alloc_sources = files(
  'atfork_hook.c',
  'blocked_signals.c',
  'confinement_hooks.c',
  'control.c',
  'cxx_runtime.c',
  'dump_triggers.c',
  'ending.c',
  'entries.S',
  'environment.c',
  'exec_hooks.c',
  'first_thread.c',
  'glibc_malloc.c',
  'held_signals.c',
  'jemalloc_errno.c',
  'jemalloc_handle.c',
  'jemalloc_statistics.c',
  'ledger_file_life.c',
  'libc_redirect.c',
  'mapping_hooks.c',
  'next_function.c',
  'operators.c',
  'shim.c',
  'start.c',
)
subdir('api')

export_map = files('exports.map')

# jemalloc is linked in with its entry points renamed, so that malloc ends in a direct jump. Its
# C++ object is never pulled in, since the shim defines all that is in it. Each object starts a
# cache line, or any change in the size of our own code would move the benchmark by 1 to 2%.
jemalloc = custom_target('jemalloc',
  input: ['jemalloc_renames.txt', jemalloc_archive],
  output: 'libjemalloc_renamed.a',
  command: [find_program('objcopy'), '--redefine-syms', '@INPUT0@',
            '--set-section-alignment=.text=64', '@INPUT1@', '@OUTPUT@'],
)

# Readers may walk jemalloc's private structures only if a probe has proved their layout against
# this very archive. A cross build can do so only with an exe_wrapper.
configure_file(output: 'jemalloc_version.h',
  configuration: {'JEMALLOC_ARCHIVE_VERSION': '"@0@"'.format(jemalloc_version)},
)
if meson.can_run_host_binaries()
  jemalloc_probe = executable('jemalloc_probe', 'jemalloc_probe.c', 'jemalloc_statistics.c',
    c_args: '-Dje_mallctl=mallctl', # its jemalloc is not renamed
    include_directories: includes,
    link_with: dump_archive,
    dependencies: declare_dependency(link_args: [jemalloc_archive, '-lm']),
  )
  alloc_sources += custom_target('jemalloc_proof',
    output: 'jemalloc_proof.h',
    command: [jemalloc_probe],
    env: {'MALLOC_CONF': ''},
    capture: true,
  )
else
  warning('With no exe_wrapper, the layout of jemalloc cannot be proved,',
          'so `heaptally holders` and `check` will refuse this library')
  configure_file(output: 'jemalloc_proof.h',
    configuration: {'JEMALLOC_LAYOUT': 0, 'JEMALLOC_PROOF': 'JEMALLOC_NOT_PROBED'},
  )
endif
