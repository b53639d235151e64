"""Small core dumps around the ledger fixture."""
from pathlib import Path

from fixtures import smallest_core

Path("in_memory").write_bytes(smallest_core())
Path("in_a_file").write_bytes(smallest_core(b"/ledgers/heaptally.ledger"))
