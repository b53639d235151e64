# What the library and the command share. The library links it too, hence pic.
dump_sources = []
subdir('base')
subdir('profile')
subdir('symbols')
subdir('ledger')
subdir('memory')

dump_archive = static_library('dump', dump_sources,
  include_directories: includes,
  dependencies: [zlib, protobuf_c, libm],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

subdir('self')
