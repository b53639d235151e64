# What both libraries have.
alloc_sources = files(
  'cxx_runtime.c',
  'entries.S',
  'environment.c',
  'libc_redirect.c',
  'operators.c',
  'own_imports.c',
  'start.c',
)
jemalloc_sources = files(
  'control.c',
  'glibc_malloc.c',
  'jemalloc_errno.c',
  'on_jemalloc.c',
  'shim.c',
)
subdir('jemalloc')
subdir('base')
subdir('hooks')
subdir('api')
subdir('own')
