cmocka = dependency('cmocka')
address_checks = ['-fsanitize=address,undefined', '-fno-sanitize-recover=all']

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
