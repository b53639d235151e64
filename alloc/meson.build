alloc_sources = files(
  'control.c',
  'entries.S',
  'environment.c',
  'jemalloc_errno.c',
  'ledger_file_life.c',
  'libc_hooks.c',
  'operators.c',
  'shim.c',
  'start.c',
  'survey.c',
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
