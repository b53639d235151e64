# The heaptally command, less main.c, so that the unit tests can link it too.
tools_sources = [profile_proto[1], cpython_heap_sources]
subdir('base')
subdir('analysis/names')
subdir('analysis/stats')
subdir('analysis/filter')
subdir('analysis/merge')
subdir('analysis/leaks')
subdir('formats')
subdir('proc/symbols')
subdir('proc')
subdir('source')
subdir('analysis/answers')
subdir('cli')
subdir('render')
subdir('render/convert')
subdir('render/web')
subdir('render/page')
subdir('record')
subdir('attach')
subdir('launch')
subdir('scan')
subdir('scan/check')
subdir('agent')
subdir('agent/serve')
subdir('agent/push')
subdir('inquiry')
subdir('commands')

# tools/base/memory.h says why.
wrapped = []
foreach name : ['malloc', 'calloc', 'realloc', 'reallocarray', 'strdup', 'strndup', 'asprintf',
                'vasprintf', 'open_memstream']
  wrapped += '-Wl,--wrap=' + name
endforeach

tools_dependencies = [
  declare_dependency(link_args: wrapped),
  cc.find_library('iberty'),
  cc.find_library('resolv'), # base64
  dependency('jansson'),
  dependency('libdebuginfod'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('libcurl'),
  dependency('liblzma'),
  dependency('libmicrohttpd'),
  dependency('libpcre2-8'),
  dependency('libzstd'),
  libm,
  protobuf_c,
  zlib,
]

install_data('../include/heaptally.py', install_dir: get_option('datadir') / 'heaptally/python')
