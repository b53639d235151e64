push_proto = custom_target('push_proto',
  input: 'push_request.proto',
  output: ['push_request.pb-c.c', 'push_request.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@',
            '@INPUT@'],
)

tools_sources += files(
  'cloud_profiler.c',
  'outbox.c',
  'protocol.c',
  'push_settings.c',
  'push_state.c',
  'pusher.c',
  'pyroscope.c',
  'store_client.c',
  'time_turns.c',
) + [push_proto]
