"""Makes the saved sample of the database format: `python -m tests.service.sample_database`.

Run it when the format's version changes, or that of the smoother's saved state.
"""

import asyncio
import gzip
import tempfile
from pathlib import Path

import numpy as np

from streamkern.service.engine.engine import Engine
from streamkern.service.formats.batch import Batch
from streamkern.service.storage.receipts import Receipt

from .harness import signal

PATH = Path(__file__).with_name("sample.db.gz")
STREAMS = {"plain": {}, "own/settings": {"method": "nw", "bandwidth": 5, "window": 20}}
READINGS = 60


def opened():
    return gzip.open(PATH)


def make(folder):
    """Each stream gets a chunk and a saved smoother, and then a tail in the journal."""
    times, values = signal(READINGS + 30)
    with Engine(folder) as engine:
        for name, settings in STREAMS.items():
            asyncio.run(engine.configure(name, settings))
        for part in (slice(0, 50), slice(50, READINGS)):
            engine.upkeep.empty_journal()
            for name in STREAMS:
                stamps = np.array(times[part]) * 10**9
                batch = Batch.of_rows([name] * len(stamps), stamps, values[part])
                engine.write(batch, Receipt(f"{name} {part.start}", b"", True), [b"digest"]).result()
    return (folder / "streamkern.db").read_bytes()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        PATH.write_bytes(gzip.compress(make(Path(scratch)), mtime=0))
