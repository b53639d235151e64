# Only the library has these: they know the sampler's ledger.
self_archive = static_library('self',
  'children.c',
  'dump_file.c',
  'dump_name.c',
  'dump_thread.c',
  'dump_work.c',
  'near_limit.c',
  'own_ledger.c',
  'own_profile.c',
  'requests.c',
  'thread_census.c',
  'timer_dumps.c',
  c_args: sealed_arguments,
  include_directories: includes,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

foreach name : ['z', 'protobuf-c']
  cc.find_library(name, static: true)
endforeach

# zlib and protobuf-c are inside it, and hidden: loaded beside the program, they would stand in for
# a plugin's own copies.
sealed_dump = custom_target('sealed_dump',
  input: [runtime_archive, self_archive, dump_archive],
  output: ['sealed_dump.o', 'sealed_dump.o.names'],
  command: [find_program('sh'), seal, '@OUTPUT0@', find_program('nm'), find_program('objcopy'),
            '@INPUT@', cc.cmd_array()],
)
