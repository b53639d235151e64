profile_proto = custom_target('profile_proto',
  input: 'profile.proto',
  output: ['profile.pb-c.c', 'profile.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@',
            '@INPUT@'],
)

dump_sources += files(
  'array.c',
  'hash_index.c',
  'kinds.c',
  'pprof_write.c',
  'profile.c',
  'string_table.c',
  'variance.c',
)
dump_sources += profile_proto
