"""Decodes pprof files with none of the product's code, so that tests can check it."""
import gzip
from collections import defaultdict, namedtuple
from pathlib import Path

# stack: function names, the leaf first, with None for an address that has no name
# places: the (function, file, line) of each frame that has a name
Sample = namedtuple("Sample", "stack addresses values labels places")
Mapping = namedtuple("Mapping", "start limit offset file build_id")


def varint_at(data, at):
    number = shift = 0
    while True:
        number |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return number, at


def fields_of(message):
    """Maps each field number of a protobuf message to the list of its values."""
    fields, at = defaultdict(list), 0
    while at < len(message):
        key, at = varint_at(message, at)
        value, at = varint_at(message, at)
        if key & 7 == 2:
            assert at + value <= len(message)
            value, at = message[at:at + value], at + value
        else:
            assert key & 7 == 0
        fields[key >> 3].append(value)
    return fields


def numbers_in(values):
    """The numbers of a repeated field, packed or not."""
    for value in values:
        if isinstance(value, int):
            yield value
        else:
            at = 0
            while at < len(value):
                number, at = varint_at(value, at)
                yield number


def last(fields, number):
    return fields[number][-1] if fields[number] else 0


def signed(number):
    return number - (1 << 64) if number >> 63 else number


class Profile:
    def __init__(self, source):
        """`source` is a path, or the bytes of a file."""
        data = source if isinstance(source, bytes) else Path(source).read_bytes()
        top = fields_of(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
        text = self.strings = [string.decode(errors="surrogateescape") for string in top[6]]
        self.types = [text[last(fields_of(entry), 1)] for entry in top[1]]
        self.time_ns, self.duration_ns, self.period = last(top, 9), last(top, 10), last(top, 12)
        self.default_type = text[last(top, 14)]
        self.comments = [text[index] for index in numbers_in(top[13])]
        pairs = [comment.lstrip("#").partition("=")[::2] for comment in self.comments]
        self.facts = dict(pairs)
        self.warnings = [value for key, value in pairs if key == "warning"]
        self.mappings = [
            Mapping(last(m, 2), last(m, 3), last(m, 4), text[last(m, 5)], text[last(m, 6)])
            for m in map(fields_of, top[3])
        ]
        functions = {last(f, 1): text[last(f, 2)] for f in map(fields_of, top[5])}
        files = {last(f, 1): text[last(f, 4)] for f in map(fields_of, top[5])}
        names, addresses, places = {}, {}, {}
        for location in map(fields_of, top[4]):
            lines = [(functions[last(line, 1)], files[last(line, 1)], last(line, 2))
                     for line in map(fields_of, location[4])]
            places[last(location, 1)] = lines
            names[last(location, 1)] = [name for name, _, _ in lines] or [None]
            addresses[last(location, 1)] = last(location, 3)
        self.samples = []
        for sample in map(fields_of, top[2]):
            ids = list(numbers_in(sample[1]))
            self.samples.append(Sample(
                stack=[name for each in ids for name in names[each]],
                places=[place for each in ids for place in places[each]],
                addresses=[addresses[each] for each in ids],
                values=dict(zip(self.types, map(signed, numbers_in(sample[2])))),
                labels={text[last(label, 1)]: text[last(label, 2)] or signed(last(label, 3))
                        for label in map(fields_of, sample[3])},
            ))

    def total(self, kind="inuse_space", leaf=None, under=None, **labels):
        """Sums the samples that have this leaf, this function anywhere, and these labels."""
        return sum(
            sample.values[kind] for sample in self.samples
            if (leaf is None or sample.stack[:1] == [leaf])
            and (under is None or under in sample.stack)
            and all(sample.labels.get(key) == value for key, value in labels.items())
        )
