"""Sixteen threads, of which one notes the longest time for which it could not run, until it reads a
line. It then runs a script, and prints that time and the script's CPU time."""
import contextlib
import os
import runpy
import select
import sys
import threading
import time

for _ in range(15):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
with contextlib.suppress(PermissionError):  # so that the machine's other work is no pause
    os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(1))
print("ready", flush=True)
longest, last, is_asked = 0, time.monotonic_ns(), False
while not is_asked:
    is_asked = bool(select.select([sys.stdin], [], [], 0.0001)[0])
    now = time.monotonic_ns()
    longest, last = max(longest, now - last), now
os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
started = time.process_time_ns()
runpy.run_path(sys.argv[1])
print(longest, time.process_time_ns() - started, flush=True)
os._exit(0)
