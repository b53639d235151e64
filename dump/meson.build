# What the library and the command share. The library links it too, hence pic.
dump_sources = cpython_sources
subdir('base')
subdir('profile')
subdir('symbols')
subdir('ledger')
subdir('memory')

# The library's copy is sealed, as dump/runtime/runtime.h explains. Fortified calls would lead out of
# it into glibc, and link-time optimisation would leave no machine code to seal.
sealed_arguments = ['-U_FORTIFY_SOURCE', '-fno-lto', '-ftls-model=initial-exec']

dump_archive = static_library('dump', dump_sources,
  c_args: sealed_arguments,
  include_directories: includes,
  dependencies: [zlib, protobuf_c, libm],
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

subdir('runtime')
subdir('self')
