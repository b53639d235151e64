alloc_sources = files(
  'control.c',
  'cxx_runtime.c',
  'entries.S',
  'environment.c',
  'glibc_malloc.c',
  'jemalloc_errno.c',
  'libc_redirect.c',
  'operators.c',
  'own_imports.c',
  'shim.c',
  'start.c',
)
subdir('jemalloc')
subdir('base')
subdir('hooks')
subdir('api')
