"""After any sequence of operations, each model equals a batch recomputation of its window."""

import pickle

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import streamkern as sk

pytestmark = pytest.mark.filterwarnings("ignore:the batch has")

# Places on a fine lattice give ties and near-ties, and stay exact beside a huge offset.
places = st.one_of(st.integers(-4, 4).map(float), st.integers(-6000, 6000).map(lambda k: k / 1024))
targets = st.one_of(
    st.integers(-9, 9).map(float),
    st.floats(-100, 100).map(lambda value: round(value, 9)),
    st.builds(lambda digit, power: digit * 10.0**power, st.sampled_from([-1, 0.3, 1]), st.integers(-12, 18)),
)
weights = st.sampled_from([1.0, 1.0, 1.0, 0.25, 7.0, 1e-4, 1e4])
points = st.tuples(st.tuples(places, places, places), targets, weights, st.sampled_from([0, 1, 1, 2, 30]))
shapes = {
    "features": st.sampled_from([1, 1, 1, 2, 3]),
    "window": st.sampled_from([1, 2, 3, 7, 20, 40, None]),
    "span": st.sampled_from([None, None, 12]),
    "offset": st.sampled_from([0.0, 0.0, 1798761600.0, -(2.0**40)]),
}
GP_KERNELS = {
    "rbf": sk.kernels.RBF,
    "matern 0.5": lambda *given: sk.kernels.Matern(*given, nu=0.5),
    "matern 1.5": sk.kernels.Matern,
    "matern 2.5": lambda *given: sk.kernels.Matern(*given, nu=2.5),
    "rational quadratic": sk.kernels.RationalQuadratic,
}


class Machine(RuleBasedStateMachine):
    def start(self, model, features, offset):
        self.model, self.features, self.offset = model, features, offset
        self.kept, self.now, self.asked = [], 0, (0.5, 0.5, 0.5)

    def place(self, x):
        return np.array(x[: self.features]) + self.offset

    def remember(self, x, y, w, wait):
        self.now += wait
        self.kept.append((self.place(x), y, w, self.now))
        self.kept = [point for point in self.kept if self.now - point[3] <= (self.model.span or np.inf)]
        self.kept = self.kept[-(self.model.window or len(self.kept)) :]
        return self.place(x), y, w, self.now

    def window(self):
        return (np.array(column) for column in list(zip(*self.kept, strict=True))[:3])

    def queries(self):
        return np.array([self.place(self.asked), self.kept[-1][0], self.kept[0][0] + 0.125])

    @rule(point=points)
    def learn_one(self, point):
        self.model.learn_one(*self.remember(*point))

    @rule(batch=st.lists(points, min_size=1, max_size=30))
    def learn_many(self, batch):
        self.model.learn_many(*map(np.array, zip(*(self.remember(*point) for point in batch), strict=True)))

    @rule(x=st.tuples(places, places, places))
    def ask_elsewhere(self, x):
        self.asked = x

    @rule()
    def save_and_restore(self):
        self.model = pickle.loads(pickle.dumps(self.model))

    @rule()
    def tune(self):
        self.model.tune()

    @precondition(lambda self: self.kept)
    @rule(window=st.integers(1, 30))
    def change_window(self, window):
        self.model.mutate({"window": window})
        self.kept = self.kept[-window:]


class KernelRegression(Machine):
    @initialize(
        **shapes,
        bandwidth=st.sampled_from([None, 0.0625, 0.5, 1.0, 4.0, 2.0**20]),
        kernel=st.sampled_from(["gaussian"] * 5 + ["exponential", "epanechnikov", "tricube", "uniform"]),
        cutoff=st.sampled_from([None, None, None, 2]),
        degree=st.integers(0, 3),
    )
    def begin(self, features, offset, degree, **settings):
        self.grid = np.array([[-3.0, 0.0, 1.0], [0.25, 0.25, 0.25], [40.0, 0.0, 0.0]])[:, :features] + offset
        self.start(
            sk.NadarayaWatson(degree=min(degree, 4 - features), grid=self.grid, **settings), features, offset
        )

    @invariant()
    def equals_batch(self):
        if not self.kept:
            return
        model, (x, y, w) = self.model, self.window()
        fits, stds = model.predict_many(self.queries(), return_std=True)
        assert (np.isfinite(stds) & (stds >= 0)).all()
        for query, fit in zip([*self.queries(), *self.grid], [*fits, *model.predict_grid()], strict=True):
            expected = reference.local_fit(
                x, y, w, query, model.tuned["bandwidth"], model.kernel, model.degree, model.cutoff
            )
            assert abs(fit - expected) <= 1e-9 * max(np.abs(y).max(), abs(expected))


class Process(Machine):
    @initialize(
        **shapes,
        name=st.sampled_from(list(GP_KERNELS)),
        lengthscale=st.sampled_from([None, 0.1, 1.0, 30.0]),
        noise=st.sampled_from([None, 1e-8, 0.01, 1.0]),
        mean=st.sampled_from([None, 0.0]),
    )
    def begin(self, features, offset, name, lengthscale, **settings):
        self.name = name
        kernel = GP_KERNELS[name](lengthscale, None if settings["noise"] is None else 2.0)
        self.start(sk.GaussianProcess(kernel, **settings), features, offset)

    @invariant()
    def equals_batch(self):
        if not self.kept:
            return
        tuned, (x, y, w) = self.model.tuned, self.window()
        scale, noises = np.abs(y).max(), self.model.noises
        doubted = noises > 1.001 * np.maximum(tuned["noise"] / w, 1e-12 * tuned["variance"])
        assert doubted.sum() <= (0 if self.model.noise else 2 + len(y) // 16)
        w = np.where(doubted, tuned["noise"] / noises, w)
        assert (
            abs(tuned["mean"] - (np.average(y, weights=w) if self.model.mean is None else 0)) <= 1e-12 * scale
        )
        means, variances, condition = reference.gaussian_process(self.name, x, y, w, self.queries(), **tuned)
        found, stds = self.model.predict_many(self.queries(), return_std=True)
        bound = max(1e-9, 1e-14 * condition)  # as docs/models.md states it
        assert np.abs(found - means).max() <= bound * max(scale, np.abs(means).max())
        assert np.abs(stds**2 - variances).max() <= bound * tuned["variance"]


TestKernelRegression, TestProcess = KernelRegression.TestCase, Process.TestCase
TestKernelRegression.settings = TestProcess.settings = settings(stateful_step_count=15)

MODELS = [
    lambda: sk.NadarayaWatson(window=50, degree=1),
    lambda: sk.NadarayaWatson(0.7, window=30, kernel="tricube"),
    lambda: sk.GaussianProcess(window=40),
]


@settings(max_examples=25)
@given(
    st.sampled_from(MODELS), st.integers(1, 3), st.integers(0, 999), st.lists(st.integers(0, 300), max_size=4)
)
def test_one_by_one_equals_arrays_to_the_bit(make, features, seed, cuts):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(300, features))
    y = np.sin(3 * x[:, 0]) + rng.normal(0, 0.1, 300) + 5 * (np.arange(300) > 200)
    singly, batched = make(), make()
    for row, target in zip(x, y, strict=True):
        singly.predict_dist_one(row)  # what a query works out must not leak into learning
        singly.learn_one(row, target)
    for rows, values in zip(np.split(x, sorted(cuts)), np.split(y, sorted(cuts)), strict=True):
        batched = pickle.loads(pickle.dumps(batched))
        batched.learn_many(rows, values)
    assert singly.tuned == batched.tuned
    assert [singly.predict_one(row) for row in x[:20]] == batched.predict_many(x[:20], return_std=True)[
        0
    ].tolist()


@pytest.mark.parametrize("degree", range(4))
@pytest.mark.parametrize("bandwidth", [0.3, 8.0, 3000.0])
def test_running_sums_stay_exact_on_a_long_stream(degree, bandwidth):
    rng = np.random.default_rng(degree)
    x = np.cumsum(rng.exponential(size=20_000) * rng.choice([0.1, 1, 1, 9], 20_000))
    y = rng.standard_cauchy(20_000) + 1e6
    model = sk.NadarayaWatson(bandwidth, degree=degree, window=150)
    for end in range(4000, 20_001, 4000):
        model.learn_many(x[end - 4000 : end], y[end - 4000 : end])
        for query in x[end - 1], x[end - 70] + 0.1, x[end - 150]:
            window = slice(end - 150, end)
            expected = reference.local_fit(
                x[window, None], y[window], np.ones(150), [query], bandwidth, degree=degree
            )
            assert model.predict_one(query) == pytest.approx(expected, abs=1e-9 * np.ptp(y[window]) + 1e-9)


def test_the_factor_does_not_drift():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(100_000, 2)), rng.normal(size=100_000)
    model = sk.GaussianProcess(sk.kernels.RBF(1.0, 1.0), noise=1e-3, mean=0.0, window=40)
    model.learn_many(x, y)
    expected, _, _ = reference.gaussian_process(
        "rbf", x[-40:], y[-40:], np.ones(40), x[:9], 1.0, 1.0, 1e-3, 0.0
    )
    assert model.predict_many(x[:9]) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("make", MODELS)
def test_memory_stays_flat(make):
    model, rng, sizes = make(), np.random.default_rng(0), []
    for start in range(0, 40_000, 10_000):
        x = start + np.arange(10_000.0)
        model.learn_many(x, np.sin(x / 9) + rng.normal(0, 0.1, len(x)))
        sizes.append(len(pickle.dumps(model)))
    assert max(sizes) < 1.02 * sizes[0]
