tools_sources += files(
  'directory.c',
  'folded_read.c',
  'gunzip.c',
  'ledger_load.c',
  'load.c',
  'pprof_fields.c',
  'pprof_read.c',
  'text_heap.c',
  'text_heap_maps.c',
  'text_heap_names.c',
  'text_scan.c',
  'unread_formats.c',
)
