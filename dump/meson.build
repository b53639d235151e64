# What the library and the command share. The library links it too, hence pic.
dump_sources = files(
  'array.c',
  'settings.c',
  'units.c',
)

dump_archive = static_library('dump', dump_sources,
  include_directories: includes,
  dependencies: [zlib, protobuf_c, libm],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
