"""What the samples hold. Each case is built in the same way to be saved, and to be compared with.

A sample is never made again, so a case must not change. A new case needs a new format version.
"""

import asyncio
import hashlib
import math
from datetime import timedelta
from importlib.resources import files

import numpy as np

import streamkern as sk
from streamkern.kernels import RBF, Matern
from streamkern.service.formats.batch import Batch
from streamkern.service.storage.receipts import Receipt

TICKS = np.arange(200)
CALENDAR = np.datetime64("2027-01-02T00:00:00") + 7 * TICKS
VALUES = 100 + 9 * np.sin(TICKS / 15) + np.sin(TICKS**2.0)
VALUES[[70, 120, 170]] = 160, np.nan, 9000
MATURE = 150
NOISE = 0.7  # the standard deviation of sin(TICKS²)

MODELS = {
    "auto": lambda: None,
    "nw": lambda: sk.NadarayaWatson(degree=1, window=20),
    "gp": lambda: sk.GaussianProcess(Matern() + RBF(50), window=20),
}

# A Smoother, its times and values, and how many of them it has had when it is saved.
SMOOTHERS = {
    **{
        f"{method} {age}": (sk.Smoother(model(), lag=lag), times, VALUES, count)
        for method, model in MODELS.items()
        for age, lag, times, count in [
            ("empty", 0, TICKS, 0),
            ("young", 0, TICKS / 2, 3),
            ("mature", 0, CALENDAR, MATURE),
            ("young, lagged", 5, TICKS, 3),
            ("mature, lagged", 5, CALENDAR, MATURE),
        ]
    },
    "wrap, timescale": (
        sk.Smoother(sk.Adaptive("30s"), lag=3, wrap=360),
        CALENDAR,
        (VALUES + 255) % 360,
        MATURE,
    ),
    "not robust": (sk.Smoother(robust=False), TICKS, VALUES, MATURE),
    "gp, not robust": (sk.Smoother(MODELS["gp"](), robust=False), CALENDAR, VALUES, MATURE),
    "nw with a span": (
        sk.Smoother(sk.NadarayaWatson(30, kernel="tricube", span="2min")),
        CALENDAR,
        VALUES,
        MATURE,
    ),
    "huge whole times": (sk.Smoother(lag=2), 2**60 + TICKS, VALUES, MATURE),
    "doubted jump": (sk.Smoother(), TICKS, VALUES + 80 * (TICKS >= MATURE - 1), MATURE),
    "leap held": (sk.Smoother(), TICKS + 10**6 * (TICKS >= MATURE - 1), VALUES, MATURE),
    "leap held, lagged": (sk.Smoother(lag=4), TICKS + 10**6 * (TICKS >= MATURE - 1), VALUES, MATURE),
}


def weights():
    """Names the default model's present weights."""
    return hashlib.sha256((files("streamkern") / "core/adaptive/weights.npy").read_bytes()).hexdigest()


def smoother(case):
    blank, times, values, count = SMOOTHERS[case]
    made = blank.fresh()
    made.update_many(times[:count], values[:count])
    return made


ESTIMATORS = {
    "NadarayaWatson": lambda: sk.NadarayaWatson(window=30),
    "NadarayaWatson, empty": lambda: sk.NadarayaWatson({"a": 1.0, "b": 2.0}, cutoff=3),
    "NadarayaWatson, grid and span": lambda: sk.NadarayaWatson(
        degree=1, span=timedelta(minutes=3), grid=np.linspace(-1, 1, 5)
    ),
    "GaussianProcess": lambda: sk.GaussianProcess(window=20),
    "GaussianProcess, span": lambda: sk.GaussianProcess(Matern(nu=2.5) * RBF(3, 1), mean=0.0, span="2min"),
    "KernelClassifier": lambda: sk.KernelClassifier(window=30),
    "SmoothFeatures": lambda: sk.SmoothFeatures("a"),
    "SmoothFeatures, by and time": lambda: sk.SmoothFeatures(
        ["a"], time="at", by="site", smoother=sk.Smoother(MODELS["nw"]())
    ),
    "SmoothAnomalyDetector": lambda: sk.SmoothAnomalyDetector(),
    "SmoothForecaster": lambda: sk.SmoothForecaster(sk.Smoother(sk.Adaptive(4))),
    "pipeline": lambda: sk.SmoothFeatures("a") | sk.NadarayaWatson(window=30),
}


def run(case, model, steps):
    """Ask and then teach at each step, and return the answers as one flat list."""
    answers = []
    for step in steps:
        x = {"a": math.sin(step / 9) + 0.1 * math.sin(step * step), "b": math.cos(step)}
        y, when = x["a"] + x["b"] ** 2, {"t": CALENDAR[step]} if "span" in case else {}
        if "grid" in case:
            x = x["a"]
            answers += model.predict_grid().tolist()
        elif "by and time" in case:
            x |= {"at": CALENDAR[step], "site": ("north", 7)[step % 2]}
        if isinstance(model, sk.SmoothForecaster):
            answers, x = answers + model.forecast(2), None  # version 1 kept nothing of x
        elif isinstance(model, sk.SmoothAnomalyDetector):
            answers.append(model.score_one(x))
        elif isinstance(model, sk.SmoothFeatures):
            answers.append(model.transform_one(x).get("a_smooth"))
        elif isinstance(model, sk.KernelClassifier):
            y = ("low", 1, ("high", 2))[(y > 0) + (y > 1)]
            answers.append(model.predict_proba_one(x).get(y))
        else:
            answers.append(model.predict_one(x))
        model.learn_one(x=x, y=y, **when)
    return answers


def estimator(case, **changed):
    model = ESTIMATORS[case]().clone(changed) if changed else ESTIMATORS[case]()
    run(case, model, range(0 if "empty" in case else MATURE))
    return model


def plain_values():
    """Things that are pickled, and learn nothing."""
    estimates = sk.smooth(CALENDAR[:3], [5.0, 5.0, None])
    return {"Adaptive": sk.Adaptive("5min"), "Estimate": estimates[0], "Estimates": estimates}


REPLAYS = {
    "regular": ["--every", "90s", "--lag", "2", "--tz", "Europe/Berlin"],
    "nw": ["--method", "nw", "--window", "20"],
    "gp": ["--method", "gp", "--window", "20", "--lag", "1"],
}


def write_log(path, minutes):
    rows = (f"31/01/2027 {m // 60}:{m % 60:02},{VALUES[m]:.3f}\n" for m in minutes)
    path.write_text("time,level\n" + "".join(rows))
    return path


SERVED = {
    "plain": {},
    "own/angle": {"wrap": 360, "timescale": "20s"},
    "own/nw": {"method": "nw", "bandwidth": 30, "window": 20},
    "own/gp": {"method": "gp", "window": 20},
}
RECEIPT = Receipt("kept", b"digest", False)


def batch(rows):
    """The same readings for each served stream."""
    stamps = CALENDAR[rows].astype("M8[ns]").view(np.int64)
    return Batch.of_rows(
        list(SERVED) * len(stamps), np.repeat(stamps, len(SERVED)), np.repeat(VALUES[rows], len(SERVED))
    )


def serve(engine):
    """Each stream gets a chunk and a saved smoother, and then a tail in the journal, with a receipt."""
    for name, settings in SERVED.items():
        asyncio.run(engine.configure(name, settings))
    engine.write(batch(slice(MATURE - 10))).result()
    engine.upkeep.empty_journal()
    return engine.write(batch(slice(MATURE - 10, MATURE)), RECEIPT, [b"delivery"]).result()


HEARD = {"young": 1_700_000_000_000, "mature": 1_700_000_060_000}  # a Spark group's sensors
