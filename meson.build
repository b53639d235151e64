project('heaptally', 'c',
  version: '0.2.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=c11', 'buildtype=debugoptimized', 'warning_level=2', 'libdir=lib'],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
                      '-Wformat=2', '-Wno-format-nonliteral', language: 'c')
# The magic numbers of our files are text with no NUL after it, of which gcc 15 and later warn.
add_project_arguments(cc.get_supported_arguments('-Wno-unterminated-string-initialization'),
                      language: 'c')

# A process loses its shadow stack if one library is built without this. It adds no instruction.
if host_machine.cpu_family() == 'x86_64' and cc.get_define('__CET__') == ''
  add_project_arguments('-fcf-protection=return', language: 'c')
endif

# Includes name their folder: "dump/profile/profile.h". Generated headers do too.
includes = include_directories('.', 'include')
configure_file(output: 'config.h', configuration: {
  'HEAPTALLY_VERSION': '"@0@"'.format(meson.project_version()),
  # How `heaptally run` finds the library from its own folder, wherever the prefix is moved.
  'HEAPTALLY_BINDIR': '"@0@"'.format(get_option('prefix') / get_option('bindir')),
  'HEAPTALLY_LIBDIR': '"@0@"'.format(get_option('prefix') / get_option('libdir')),
})

fs = import('fs')

# What the library needs. docs/internals/testing.md gives the reason for each oldest version.
if not cc.get_define('__GLIBC_MINOR__', prefix: '#include <features.h>').version_compare('>= 34')
  error('heaptally needs glibc 2.34 or later')
endif
libm = cc.find_library('m')
zlib = dependency('zlib')
protobuf_c = dependency('libprotobuf-c')
# Only for its headers: sampler/unwind/rule_probe.c says why it is not linked.
libunwind = dependency('libunwind-generic', version: '>= 1.3').partial_dependency(
  compile_args: true, includes: true)

jemalloc_advice = 'Build jemalloc, and name its libjemalloc_pic.a with -Djemalloc_archive='
jemalloc_archive = get_option('jemalloc_archive')
if jemalloc_archive == ''
  system_jemalloc = dependency('jemalloc', method: 'pkg-config', required: false)
  if not system_jemalloc.found()
    error('pkg-config knows no jemalloc.', jemalloc_advice)
  endif
  jemalloc_archive = system_jemalloc.get_variable('libdir') / 'libjemalloc_pic.a'
endif
jemalloc_archive = meson.project_source_root() / jemalloc_archive
if not fs.is_file(jemalloc_archive)
  error('There is no', jemalloc_archive + '.', jemalloc_advice)
endif
if not cc.links('void *mallocx(unsigned long, int); void *use(void) { return mallocx(1, 0); }',
                args: ['-shared', '-fPIC', '-Wl,--no-undefined', '-fno-sanitize=all'],
                dependencies: declare_dependency(link_args: [jemalloc_archive, '-lm']),
                name: 'jemalloc in a shared library')
  error(jemalloc_archive, 'must be jemalloc for this processor, position-independent',
        '(libjemalloc_pic.a), and built with no --with-jemalloc-prefix')
endif
# An archive has no header with it, and may be for another processor, so its own text is searched.
jemalloc_version = run_command('grep', '-aoE', '[1-9][0-9]*[.][0-9]+[.][0-9]+-[0-9]+-g',
                               jemalloc_archive, check: false).stdout().split('-')[0]
if not jemalloc_version.version_compare('>= 5.3')
  error('heaptally needs jemalloc 5.3 or later, and', jemalloc_archive,
        jemalloc_version == '' ? 'names no version.' : 'is @0@.'.format(jemalloc_version),
        jemalloc_advice)
endif
# jemalloc's configure asks the processor how wide an address is. With 57 bits its page map gets a
# third level, which our readers do not know, and a root of 2^15 pointers where it had 2^18.
if run_command(find_program('nm'), '--print-size', jemalloc_archive,
               check: false).stdout().contains(' 0000000000040078 B je_arena_emap_global')
  error(jemalloc_archive, 'was built for 57-bit addresses, which would cost `holders`, `check` and',
        'the fast path. Configure jemalloc with --with-lg-vaddr=48')
endif

subdir('cpython')
subdir('dump')
subdir('sampler')
subdir('alloc')

# jemalloc's own profiler gets a private libgcc, which cannot stand in for a plugin's own.
library_arguments = ['-ftls-model=initial-exec', '-fasynchronous-unwind-tables']
# The sampler's system calls go through dump/runtime, which makes none that the host's seccomp
# filter would kill it for.
sampler_archive = static_library('sampler', sampler_sources,
  include_directories: includes,
  c_args: [library_arguments, '-Dsyscall=runtime_syscall'],
  gnu_symbol_visibility: 'hidden',
  dependencies: libunwind,
  pic: true,
)
library_options = {
  'version': meson.project_version(),
  'soversion': '0',
  'include_directories': includes,
  'gnu_symbol_visibility': 'hidden',
  'link_whole': sampler_archive,
  'link_with': dump_archive,
  'dependencies': libm,
  'link_args': ['-static-libgcc', '-Wl,-z,now,-z,relro,-z,nodelete,--gc-sections',
                '-Wl,--wrap=_dl_find_object',
                '-Wl,--version-script=' + export_map.full_path()],
  'link_depends': export_map,
  'install': true,
}
library = shared_library('heaptally', alloc_sources, jemalloc_sources, sealed_dump[0], jemalloc,
  c_args: library_arguments,
  kwargs: library_options,
)
shared_library('heaptally-own', alloc_sources, own_malloc_sources, sealed_dump[0],
  c_args: [library_arguments, '-DOWN_MALLOC'],
  kwargs: library_options,
)
# What `heaptally check` preloads: the same objects, and alloc/check. It has the library's soname,
# so that a program which is linked to that loads no second copy. Hence a folder of its own, which
# ldconfig does not look in.
if get_option('command')
  subdir('alloc/check')
  shared_module('heaptally-check', check_sources, libc_versions[0], jemalloc,
    objects: library.extract_all_objects(recursive: false),
    include_directories: includes,
    c_args: library_arguments,
    gnu_symbol_visibility: 'hidden',
    link_whole: sampler_archive,
    link_with: dump_archive,
    dependencies: libm,
    link_args: [library_options['link_args'], check_link_arguments],
    link_depends: export_map,
    install: true,
    install_dir: get_option('libdir') / 'heaptally',
  )
endif
install_headers('include/heaptally.h')
# The library must stay even in a program that allocates only through other libraries. The flag
# is not undone with --pop-state, since CMake moves all flags in front of the libraries.
import('pkgconfig').generate(name: 'heaptally',
  description: 'A malloc with a sampling heap profiler built in',
  libraries: ['-L${libdir}', '-Wl,--no-as-needed', '-lheaptally'],
)

if get_option('command')
  subdir('tools')
  tools_archive = static_library('tools', tools_sources,
    include_directories: includes,
    dependencies: tools_dependencies,
  )
  executable('heaptally', 'tools/main.c',
    include_directories: includes,
    link_with: [tools_archive, dump_archive],
    dependencies: tools_dependencies,
    install: true,
  )
  subdir('tools/manual')
endif

if get_option('unit_tests')
  assert(get_option('command'), 'The unit tests need -Dcommand=true')
  subdir('tests/unit')
  subdir('tests/fuzz')
endif

summary({
  'jemalloc': '@0@, from @1@'.format(jemalloc_version, jemalloc_archive),
  'command': get_option('command'),
}, bool_yn: true)
