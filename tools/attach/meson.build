tools_sources += files('visit.c', 'worker.c')
if host_machine.cpu_family() == 'x86_64'
  tools_sources += files(
    'attach.c',
    'attachee.c',
    'entries.c',
    'filters.c',
    'instruction.c',
    'loan.c',
    'loan_stub.S',
    'moved_code.c',
    'patch.c',
    'payload.c',
    'safe_point.c',
  )
endif
