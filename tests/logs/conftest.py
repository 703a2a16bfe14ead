import numpy as np
import pytest

from streamkern.logs import read


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def save(content, name="log.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def values_of(saved):
    """Reads content, and gives each stream's values with None for missing."""

    def values(content, **options):
        streams = read(saved(content), **options).to_dict()
        return {name: [None if np.isnan(v) else v for v in found] for name, (_, found) in streams.items()}

    return values


@pytest.fixture
def times_of(saved):
    """Reads content, and gives the first stream's times: numbers, or ISO text with no needless zeros."""

    def times(content, **options):
        found, _ = next(iter(read(saved(content), **options).to_dict().values()))
        if found.dtype.kind != "M":
            return found.tolist()
        return [str(time).rstrip("0").rstrip(".") for time in found]

    return times


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a file of a few kilobytes span many blocks."""
    for module in ("sources", "lines"):
        monkeypatch.setattr(f"streamkern.logs.formats.{module}.BLOCK_BYTES", 512)
    monkeypatch.setattr("streamkern.logs.formats.detect._HEAD_BYTES", 512)
