"""The ledger fixture in ledger.c's packed form, under each of its options."""
import struct
from pathlib import Path

from fixtures import ledger_blocks

trimmed = [block.rstrip(b"\0") for block in ledger_blocks()]
packed = b"".join(struct.pack("<H", len(block)) + block for block in trimmed)
for options in range(16):
    Path(f"options_{options}").write_bytes(bytes([options]) + packed)
