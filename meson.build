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
})

libm = cc.find_library('m')
zlib = dependency('zlib')
protobuf_c = dependency('libprotobuf-c')

subdir('dump')
subdir('tools')
if get_option('unit_tests')
  subdir('tests/unit')
  subdir('tests/fuzz')
endif
