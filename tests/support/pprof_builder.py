"""Writes pprof files with none of the product's code."""
import gzip
import random
from pathlib import Path

HEAP_TYPES = [("alloc_objects", "count"), ("alloc_space", "bytes"),
              ("inuse_objects", "count"), ("inuse_space", "bytes")]


def varint(number):
    number &= (1 << 64) - 1
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes(encoded) + bytes([number])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values):
    """A message whose fields, numbered from 1, hold these values. None leaves one out."""
    return b"".join(field(n, value) for n, value in enumerate(values, 1) if value is not None)


class Builder:
    """A frame is a name, a tuple of names inlined into each other, or an address with no name.
    With `id_step` above 1 the ids are sparse."""

    def __init__(self, types=HEAP_TYPES, period=1, period_type=("space", "bytes"), id_step=1):
        self.strings, self.functions, self.locations, self.mappings = {"": 0}, {}, {}, []
        self.types, self.id_step = types, id_step
        self.body = b"".join(field(1, message(*map(self.text, entry))) for entry in types)
        self.body += field(11, message(*map(self.text, period_type))) + field(12, period)

    def text(self, string):
        return self.strings.setdefault(string, len(self.strings))

    def set(self, number, value):
        self.body += field(number, self.text(value) if isinstance(value, str) else value)
        return self

    def mapping(self, file, start, offset=0):
        """Maps 1 MiB. Frames with names lie in the first mapping."""
        self.mappings.append(start)
        self.body += field(3, message(len(self.mappings), start, start + (1 << 20), offset,
                                      self.text(file), 0, 1))
        return self

    def function(self, name):
        if name not in self.functions:
            self.functions[name] = (len(self.functions) + 1) * self.id_step
            self.body += field(5, message(self.functions[name], self.text(name), self.text(name),
                                          self.text(f"src/{len(name)}.c")))
        return self.functions[name]

    def location(self, frame):
        if frame not in self.locations:
            self.locations[frame] = (len(self.locations) + 1) * self.id_step
            is_address = isinstance(frame, int)
            names = () if is_address else (frame,) if isinstance(frame, str) else frame
            address = frame if is_address else sum(self.mappings[:1]) + len(self.locations)
            mapping = next((i for i, start in enumerate(self.mappings, 1)
                            if 0 <= address - start < 1 << 20), 0)
            lines = b"".join(field(4, message(self.function(name), 10)) for name in names)
            self.body += field(4, message(self.locations[frame], mapping, address) + lines)
        return self.locations[frame]

    def sample(self, stack, values, **labels):
        """The leaf comes first. One number stands for every value."""
        values = [values] * len(self.types) if isinstance(values, int) else values
        record = field(1, b"".join(varint(self.location(frame)) for frame in stack))
        record += b"".join(field(2, value) for value in values)
        for key, value in labels.items():
            is_text = isinstance(value, str)
            record += field(3, message(self.text(key), self.text(value) if is_text else None,
                                       None if is_text else value))
        self.body += field(2, record)
        return self

    def encode(self):
        return self.body + b"".join(field(6, string.encode(errors="surrogateescape"))
                                    for string in self.strings)

    def write(self, path):
        Path(path).write_bytes(gzip.compress(self.encode()))
        return path


def tangled_profile(seed):
    """Recursion, inlining, unnamed frames, empty stacks, mangled names and labels, at random."""
    choose = random.Random(seed)
    builder = Builder(id_step=choose.choice([1, 1 << 40]))
    builder.mapping("/bin/app", 0x400000).mapping("/lib/libz.so.1", 0x7F0000000000)
    names = ["main", "load", "Parse2", "parse_row", "grow", "xmalloc", "grow.cold",
             "_ZN2ns1fIiEEvi", "_ZN2ns1fIcEEvi", "_ZNSt6vectorIiSaIiEE9push_backERKi"]
    frames = names + [tuple(choose.sample(names, choose.randint(2, 3))) for _ in range(8)]
    frames += [0x480000, 0x7F0000000100, 0x7F0000000200, 0x1234]
    for _ in range(150):
        labels = {"tenant": choose.choice(["acme", "bolt", "42"]),
                  "route": choose.choice(["get", "put"]),
                  "bytes": choose.choice([100, 1024, 4096, 1 << 20]), "depth": choose.randint(1, 5)}
        builder.sample(choose.choices(frames, k=choose.randint(0, 6)),
                       [choose.randint(1, 10 ** 9) for _ in HEAP_TYPES],
                       **dict(choose.sample(sorted(labels.items()), choose.randint(0, 4))))
    return builder
