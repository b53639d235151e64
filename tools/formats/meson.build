tools_sources += files(
  'folded_read.c',
  'gperftools_cpu.c',
  'gunzip.c',
  'pprof_fields.c',
  'pprof_read.c',
  'text_heap.c',
  'text_heap_maps.c',
  'text_heap_names.c',
  'text_scan.c',
  'unread_formats.c',
)
