from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from matplotlib.image import imread

from streamkern.logs.output.shapes import Records
from streamkern.logs.output.sketch import Sketch


def test_a_picture_has_a_panel_a_stream_and_keeps_names_as_text(replay, noisy):
    Path("log.csv").write_text("".join(noisy[0]).replace("hum", "$\\x$ <b>&"))
    assert replay("log.csv", "--plot", "plot.svg").code == 0
    texts = set(ElementTree.parse("plot.svg").getroot().itertext())
    assert {"temp", "$\\x$ <b>&", "raw", "smooth", "± 2 std", "outlier", "03:00"} <= texts


def test_odd_streams_are_drawn(replay):
    Path("log.csv").write_text("t,one,none\n1,5,nan\n")
    assert replay("log.csv", "--plot", "plot.png").code == 0
    assert imread("plot.png").std() > 0


def test_thinning_keeps_a_spike_either_way():
    count = 1_000_000
    raw, flat = np.random.default_rng(0).normal(size=count), np.zeros(count)
    raw[[123_457, 765_431]] = 9, -9
    sketch = Sketch(10**6, 40_000)
    sketch.add(Records(flat.astype(int), np.arange(count), raw, flat, flat, flat, flat.astype(np.uint8)))
    kept = sketch.records(10**6)
    assert kept.size < 40_000
    assert {0, 123_457, 765_431, count - 1} <= set(kept.time)
