# harness/fuzz.h says what a target consists of.
fuzz_targets = [
  'core_dump',
  'folded',
  'gperftools_cpu',
  'heap_scan',
  'ledger',
  'pprof',
  'python_heap',
  'text_heap',
]

foreach name : fuzz_targets
  executable(name, name + '.c', 'harness/scan_core.c', 'harness/use_profile.c',
    get_option('libfuzzer') ? [] : 'harness/replay.c',
    c_args: address_checks,
    link_args: address_checks + (get_option('libfuzzer') ? ['-fsanitize=fuzzer'] : []),
    include_directories: includes,
    link_with: [checked_tools, checked_dump],
    dependencies: tools_dependencies,
  )
endforeach
