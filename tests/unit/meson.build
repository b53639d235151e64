cmocka = dependency('cmocka')

# The sanitizers do not run under an emulator.
is_native = not meson.is_cross_build()
address_checks = is_native ? ['-fsanitize=address,undefined', '-fno-sanitize-recover=all'] : []
thread_checks = is_native ? ['-fsanitize=thread'] : []

# The product's code is compiled once more, with the sanitizers.
checked_dump = static_library('checked_dump', dump_sources,
  c_args: address_checks,
  include_directories: includes,
)
checked_tools = static_library('checked_tools', tools_sources,
  c_args: address_checks,
  include_directories: includes,
  dependencies: tools_dependencies,
)

# tests/e2e/test_unit.py builds and runs one program for each test_NAME.c here.
unit_tests = [
  'interval',
  'names',
  'pprof',
  'statistics',
  'units',
]
foreach name : unit_tests
  executable('test_' + name, 'test_@0@.c'.format(name),
    c_args: address_checks,
    link_args: address_checks,
    include_directories: includes,
    link_with: [checked_tools, checked_dump],
    dependencies: [cmocka, tools_dependencies],
  )
endforeach

# These judge 150,000 studies, which the address checks would make four times as slow. The fuzz
# targets run the same code with them.
undefined_checks = is_native ? ['-fsanitize=undefined', '-fno-sanitize-recover=all'] : []
foreach name : ['leaks', 'leak_rates']
  executable('test_' + name, 'test_@0@.c'.format(name), leak_sources,
    c_args: undefined_checks,
    link_args: undefined_checks,
    include_directories: includes,
    link_with: [tools_archive, dump_archive],
    dependencies: [cmocka, tools_dependencies],
  )
endforeach

reader_sources = cpython_sources + files(
  '../../dump/profile/array.c',
  '../../dump/profile/hash_index.c',
  '../../dump/ledger/ledger_scan.c',
  '../../dump/ledger/pins.c',
  '../../dump/ledger/read_sites.c',
  '../../dump/ledger/read_stacks.c',
  '../../dump/ledger/sample_merge.c',
  '../../dump/ledger/snapshot.c',
)
ledger_sources = files(
  '../../dump/self/own_ledger.c',
  '../../sampler/heap/address_index.c',
  '../../sampler/heap/heap.c',
  '../../sampler/heap/lifetimes.c',
  '../../sampler/heap/peak.c',
  '../../sampler/ledger/chains.c',
  '../../sampler/ledger/frames.c',
  '../../sampler/ledger/labelled_sites.c',
  '../../sampler/ledger/ledger.c',
  '../../sampler/ledger/sites.c',
  '../../sampler/ledger/stacks.c',
  '../../sampler/mappings/mappings.c',
  '../../sampler/mappings/range_tree.c',
  '../../sampler/os/lock.c',
  '../../sampler/os/pages.c',
)
walk_sources = cpython_sources + files(
  '../../sampler/os/find_object.c',
  '../../sampler/os/loaded_symbols.c',
  '../../sampler/python/describe.c',
  '../../sampler/python/interpreter.c',
  '../../sampler/python/probed.c',
  '../../sampler/python/walk.c',
  '../../sampler/unwind/modules.c',
  '../../sampler/unwind/rule_cache.c',
  '../../sampler/unwind/unwind.c',
)
executable('test_picking', 'test_picking.c', '../../sampler/heap/countdown.c',
  c_args: address_checks,
  link_args: address_checks,
  include_directories: includes,
  dependencies: [cmocka, libm],
)
# The test has a rule_probe of its own.
executable('test_walk', 'test_walk.c', ledger_sources, walk_sources,
  c_args: address_checks,
  link_args: address_checks,
  include_directories: includes,
  dependencies: [cmocka, libm],
)
foreach name, checks : {'ledger': address_checks, 'mappings': address_checks,
                        'lanes': address_checks, 'ledger_threads': thread_checks}
  executable('test_' + name, 'test_@0@.c'.format(name), ledger_sources, reader_sources,
    c_args: checks,
    link_args: checks,
    include_directories: includes,
    dependencies: [cmocka, libm],
  )
endforeach

# With no sanitizer, and with jemalloc, a freed link map's memory is soon reused, as in a program.
executable('test_find_object', 'test_find_object.c', '../../sampler/os/find_object.c',
  '../../sampler/os/loaded_symbols.c', '../../sampler/os/pages.c',
  link_args: ['-Wl,--undefined=malloc', jemalloc_archive, '-lm'],
  include_directories: includes,
  dependencies: cmocka,
)

executable('test_requests', 'test_requests.c', '../../dump/self/requests.c',
  c_args: thread_checks,
  link_args: thread_checks,
  include_directories: includes,
  dependencies: cmocka,
)

# The private C library is tested beside glibc's, so its standard names get a prefix.
joined_runtime = custom_target('joined_runtime',
  input: runtime_archive,
  output: 'joined_runtime.o',
  command: [cc.cmd_array(), '-r', '-nostdlib', '-o', '@OUTPUT@', '-Wl,--whole-archive', '@INPUT@'],
)
renamed_runtime = custom_target('renamed_runtime',
  input: [joined_runtime, sealed_dump[1]],
  output: 'renamed_runtime.o',
  command: ['sh', '-c', '"$0" $(sed "s/.*/--redefine-sym=&=private_&/" "$2") "$1" "$3"',
            find_program('objcopy'), '@INPUT@', '@OUTPUT@'],
)
executable('test_runtime', 'test_runtime.c', '../../dump/base/seccomp_filter.c', renamed_runtime,
  include_directories: includes,
  dependencies: [cmocka, libm],
)
