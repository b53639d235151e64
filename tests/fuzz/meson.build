# harness/fuzz.h says what a target consists of. Each is listed with the sources that it tests.
fuzz_targets = {
  'text_heap': ['../../tools/input/text_heap.c', '../../tools/input/text_heap_maps.c',
                '../../tools/input/text_scan.c'],
}

foreach name, sources : fuzz_targets
  executable(name, name + '.c', sources, get_option('libfuzzer') ? [] : 'harness/replay.c',
    c_args: address_checks,
    link_args: address_checks + (get_option('libfuzzer') ? ['-fsanitize=fuzzer'] : []),
    include_directories: includes,
    link_with: checked_dump,
    dependencies: [zlib, protobuf_c, libm],
  )
endforeach
