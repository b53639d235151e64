alloc_sources += files(
  'first_thread.c',
  'ledger_file_life.c',
  'next_function.c',
)
