alloc_sources += files(
  'first_thread.c',
  'hook.c',
  'ledger_file_life.c',
)

libc_versions = custom_target('libc_versions',
  input: ['libc_versions.sh', '../exports.map'],
  output: ['libc_versions.h', 'exports.map'],
  command: [find_program('sh'), '@INPUT0@', '@OUTPUT0@', '@INPUT1@', '@OUTPUT1@',
            find_program('nm'), cc.cmd_array()],
)
alloc_sources += libc_versions[0]
export_map = libc_versions[1]
