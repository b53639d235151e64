profile_proto = custom_target('profile_proto',
  input: 'profile.proto',
  output: ['profile.pb-c.c', 'profile.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@',
            '@INPUT@'],
)

# What the library and the command share. The library links it too, hence pic.
dump_sources = files(
  'array.c',
  'elf_file.c',
  'hash_index.c',
  'ledger_scan.c',
  'line_reader.c',
  'page_counter.c',
  'pprof_write.c',
  'profile.c',
  'resident.c',
  'sample_merge.c',
  'settings.c',
  'snapshot.c',
  'snapshot_facts.c',
  'snapshot_profile.c',
  'symbols.c',
  'units.c',
  'untouched.c',
  'variance.c',
) + [profile_proto]

dump_archive = static_library('dump', dump_sources,
  include_directories: includes,
  dependencies: [zlib, protobuf_c, libm],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
