"""`audit` leaks, and `render` keeps nothing. But the dicts that `audit` gets were `render`'s."""
import ctypes
import json
import sys
import time

SEEN = []


def render():
    return json.dumps([{"number": number} for number in range(200)])


def audit(request):
    for line in range(70):
        SEEN.append({"line": f"{request}:{line}".rjust(300)})


for request in range(2000):
    render()
    audit(request)
    time.sleep(0.0001)  # a run that is over in a moment gets no verdict
    if request % 250 == 249:
        ctypes.CDLL(None).heaptally_dump(f"dumps/{request:04}.pb.gz".encode())
print("ready", flush=True)
sys.stdin.read()
