own_malloc_sources = files(
  'counted.c',
  'exports.c',
  'on_own_malloc.c',
  'slots.c',
  'thunks.S',
  'visits.c',
)
if host_machine.cpu_family() == 'x86_64'
  own_malloc_sources += files('attach.c', 'fresh_start.c')
endif
