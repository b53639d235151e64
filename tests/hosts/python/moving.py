"""Loses nothing, while it keeps replacing the only containers of its objects."""
import collections
import queue
import threading

from planting import payload, wait_for_scan

COPIED = [payload() for _ in range(5000)]
REBUILT = {payload(): [payload()] for _ in range(2000)}
ROTATED = collections.deque(payload() for _ in range(5000))
PASSED = queue.SimpleQueue(), queue.SimpleQueue()


def replace():
    global COPIED, REBUILT
    while True:
        COPIED = COPIED[1:] + COPIED[:1]
        REBUILT = {key: list(value) for key, value in REBUILT.items()}
        ROTATED.rotate(1001)


def relay(source, sink):
    while True:
        sink.put((source.get()[0],))


for _ in range(1000):
    PASSED[0].put((payload(),))
for target, arguments in (replace, ()), (relay, PASSED), (relay, PASSED[::-1]):
    threading.Thread(target=target, args=arguments, daemon=True).start()
wait_for_scan()
