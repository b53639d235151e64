project('heaptally', 'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=c11', 'buildtype=debugoptimized', 'warning_level=2', 'libdir=lib'],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
                      '-Wformat=2', '-Wno-format-nonliteral', language: 'c')

# Includes name their folder: "dump/profile.h". Generated headers do too.
includes = include_directories('.', 'include')
configure_file(output: 'config.h', configuration: {
  'HEAPTALLY_VERSION': '"@0@"'.format(meson.project_version()),
  # How `heaptally run` finds the library from its own folder, wherever the prefix is moved.
  'HEAPTALLY_BINDIR': '"@0@"'.format(get_option('prefix') / get_option('bindir')),
  'HEAPTALLY_LIBDIR': '"@0@"'.format(get_option('prefix') / get_option('libdir')),
})

libm = cc.find_library('m')
zlib = dependency('zlib')
protobuf_c = dependency('libprotobuf-c')

subdir('dump')
subdir('dump/triggers')
subdir('sampler')
subdir('alloc')

# zlib and protobuf-c are linked in and hidden: loaded beside the host, they would stand in for a
# plugin's own copies. jemalloc's own profiler gets a private libgcc for the same reason.
library_arguments = ['-ftls-model=initial-exec', '-fasynchronous-unwind-tables']
library = shared_library('heaptally', alloc_sources, sampler_sources, trigger_sources, jemalloc,
  version: meson.project_version(),
  soversion: '0',
  include_directories: includes,
  c_args: library_arguments,
  gnu_symbol_visibility: 'hidden',
  link_with: dump_archive,
  dependencies: [cc.find_library('z', static: true), cc.find_library('protobuf-c', static: true),
                 libunwind, libm],
  link_args: ['-static-libgcc', '-Wl,-z,now,-z,nodelete,--gc-sections',
              '-Wl,--version-script=' + meson.project_source_root() / 'alloc/exports.map'],
  link_depends: export_map,
  install: true,
)
install_headers('include/heaptally.h')
# The library must stay even in a program that allocates only through other libraries.
import('pkgconfig').generate(name: 'heaptally',
  description: 'A malloc with a sampling heap profiler built in',
  libraries: ['-L${libdir}', '-Wl,--push-state,--no-as-needed', '-lheaptally', '-Wl,--pop-state'],
)

subdir('tools')
executable('heaptally', 'tools/main.c', tools_sources,
  include_directories: includes,
  link_with: dump_archive,
  dependencies: tools_dependencies,
  install: true,
)

if get_option('unit_tests')
  subdir('tests/unit')
  subdir('tests/fuzz')
endif
