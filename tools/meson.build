# The heaptally command, less main.c, so that the unit tests can link it too.
tools_sources = [profile_proto[1]]
subdir('base')
subdir('output')
subdir('analysis/names')
subdir('analysis/stats')
subdir('analysis/filter')
subdir('analysis/merge')
subdir('analysis/leaks')
subdir('symbols')
subdir('process')
subdir('input')
subdir('cli')
subdir('convert')
subdir('reports')
subdir('web')
subdir('page')
subdir('agent')
subdir('record')
subdir('serve')
subdir('push')
subdir('launch')
subdir('holders')
subdir('check')
subdir('commands')

tools_dependencies = [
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
