"""Writes the saved sample of a group's state. Run it again only for a new format version.

python tests/spark/make_spark_sample.py
"""

from pathlib import Path

import streamkern as sk
from streamkern.spark.state import Group

SAMPLE = Path(__file__).with_name("group-v1.txt")
HEARD = {"pump-1": 1_700_000_000_000, "Zürich/7": 1_700_000_060_000}


def smoother_of(key):
    smoother = sk.Smoother()
    for tick in range(20):
        smoother.update(tick, len(key) + tick % 3 / 4)
    return smoother


if __name__ == "__main__":
    group = Group(sk.Smoother())
    for key, now in HEARD.items():
        group.save(now, key, smoother_of(key))
    SAMPLE.write_text(group.to_text())
