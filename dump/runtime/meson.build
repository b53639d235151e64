runtime_archive = static_library('runtime',
  'arch.S',
  'format.c',
  'math.c',
  'private_heap.c',
  'raw_thread.c',
  'reserve.c',
  'sandbox.c',
  'sort.c',
  'strings.c',
  'system_calls.c',
  # Without the last two, the compiler would turn the loop in memset into a call of memset.
  c_args: [sealed_arguments, '-fno-builtin',
           cc.get_supported_arguments('-fno-tree-loop-distribute-patterns')],
  include_directories: includes,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
seal = files('seal.sh')
