check_sources = files(
  'clean_heap.c',
  'lsan_interface.c',
  'notes.c',
  'program_symbols.c',
)

check_link_arguments = ['-Wl,-soname,libheaptally.so.0,--no-undefined']
# clean_heap.c stands in front of these.
foreach name : ['je_malloc', 'je_calloc', 'je_realloc', 'je_free', 'je_aligned_alloc',
                'je_posix_memalign', 'je_mallocx', 'je_rallocx', 'je_sdallocx', 'je_mallctl',
                'je_mallctlnametomib', 'free_slowly', 'sampler_consider', 'sampler_end_resize']
  check_link_arguments += '-Wl,--wrap=' + name
endforeach
