"""Core dumps for the fuzz targets, whose runs of zeros take no room in the file."""
import os
import re
import struct
from pathlib import Path

from support import MIB, heaptally_json, started, wait_for

PT_LOAD, PT_NOTE, NT_PRSTATUS, NT_AUXV, NT_FILE, AT_RANDOM = 1, 4, 1, 6, 0x46494C45, 25
HOLE, FILE_BYTES = 16 * MIB, 32 * MIB  # as in tests/fuzz/harness/scan_core.c
PAGE = 4096
ZEROS = re.compile(rb"((?:\0{8}){64,})")


def note(kind, body):
    return struct.pack("<III8s", 5, len(body), kind, b"CORE") + body + bytes(-len(body) % 4)


def thread_note(pid):
    stack_pointer = int(Path(f"/proc/{pid}/syscall").read_text().split()[-2], 16)
    return note(NT_PRSTATUS, struct.pack("<32xI228xQ64x", pid, stack_pointer))


def runs_of(data):
    """Cuts memory where long runs of zeros start and end, at whole words."""
    cuts = {0, len(data)}
    for zeros in ZEROS.finditer(data):
        cuts |= {zeros.start() + -zeros.start() % 8, zeros.end() // 8 * 8}
    for anchor in range(0, len(data), PAGE):  # it is sought in whole pages
        if data.startswith(b"heaptally anchor", anchor):
            cuts = cuts - set(range(anchor, anchor + PAGE)) | {anchor, anchor + PAGE}
    cuts = sorted(cuts)
    return [(start, data[start:limit]) for start, limit in zip(cuts, cuts[1:])]


def core_of(pid, program):
    segments, files = [], []
    with open(f"/proc/{pid}/mem", "rb") as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, access, offset, _, _, *name = line.split()
            start, limit = (int(word, 16) for word in span.split("-"))
            if name == [str(program)]:
                files.append(struct.pack("<QQQ", start, limit, int(offset, 16)))
            if access.startswith("rw"):
                segments += [(start + at, run) for at, run in
                             runs_of(os.pread(memory.fileno(), limit - start, start))
                             if len(run) <= 2 * MIB]
    notes = (thread_note(pid) + note(NT_AUXV, Path(f"/proc/{pid}/auxv").read_bytes())
             + note(NT_FILE, struct.pack("<QQ", len(files), 1) + b"".join(files)
                    + (bytes(program) + b"\0") * len(files)))
    start = 64 + 56 * (len(segments) + 1)
    table, body = struct.pack("<IIQQQQQQ", PT_NOTE, 4, start, 0, 0, len(notes), 0, 4), notes
    body += bytes(-len(body) % 8)
    for address, run in segments:
        is_zero = run.count(0) == len(run)
        table += struct.pack("<IIQQQQQQ", PT_LOAD, 6, HOLE if is_zero else start + len(body),
                             address, 0, len(run), len(run), 1)
        body += b"" if is_zero else run
    return struct.pack("<16sHHIQQQIHHH6x", b"\x7fELF\2\1\1", 4, 62, 1, 0, 64, 0, 0, 64, 56,
                       len(segments) + 1) + table + body


def write_seed(name, env, program, *arguments):
    """Dumps a program once it has printed a line and waits. A seed that is refused at once would
    exercise nothing, so this returns what `holders` makes of it, or None on another processor."""
    with started(program, *arguments, env=env) as process:
        process.stdout.readline()
        wait_for(lambda: "running" not in Path(f"/proc/{process.pid}/syscall").read_text())
        Path(name).write_bytes(core := core_of(process.pid, program))
    if os.uname().machine != "x86_64":
        return None
    os.truncate(name, FILE_BYTES)
    report = heaptally_json("holders", name)
    os.truncate(name, len(core))
    return report
