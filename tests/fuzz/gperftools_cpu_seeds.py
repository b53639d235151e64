"""A small profile, in both sizes of word and both byte orders."""
import struct
from pathlib import Path

WORDS = [0, 3, 0, 10000, 0, 5, 3, 0x1010, 0x1010, 0x1200, 2, 1, 0x9000, 0, 1, 0]
MAP = b"build=/opt\n00001000-00002000 r-xp 00001000 00:00 7 $build/program\n"
for name, form in {"64": "<16Q", "32": "<16I", "64_big": ">16Q", "32_big": ">16I"}.items():
    Path(name).write_bytes(struct.pack(form, *WORDS) + MAP)
