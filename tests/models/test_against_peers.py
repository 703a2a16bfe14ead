import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as theirs
from statsmodels.nonparametric.kernel_regression import KernelReg

import streamkern as sk
from streamkern import kernels as ours

pytestmark = pytest.mark.filterwarnings("ignore:the batch has", "ignore::FutureWarning")
C = theirs.ConstantKernel


def sample(features, rows=200, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-3, 3, (rows, features))
    return x, np.sin(2 * x[:, 0]) + 0.2 * x[:, -1] + rng.normal(0, 0.2, rows)


@pytest.mark.parametrize(
    ("features", "kernel", "same"),
    [
        (3, ours.RBF([1, 2, 0.7], 2.0), C(2) * theirs.RBF([1, 2, 0.7])),
        *((2, ours.Matern(1.3, 0.5, nu=nu), C(0.5) * theirs.Matern(1.3, nu=nu)) for nu in (0.5, 1.5, 2.5)),
        (2, ours.RationalQuadratic(0.9, 3.0, alpha=0.4), C(3) * theirs.RationalQuadratic(0.9, 0.4)),
        (1, ours.Periodic(2.5, 1.1, 2.0), C(2) * theirs.ExpSineSquared(1.1, 2.5)),
        (
            1,
            (ours.RBF(3, 2.0) + ours.Matern(1, 0.3)) * ours.Periodic(3, 1, 1.0) + ours.RBF(0.5, 0.1),
            (C(2) * theirs.RBF(3) + C(0.3) * theirs.Matern(1)) * theirs.ExpSineSquared(1, 3)
            + C(0.1) * theirs.RBF(0.5),
        ),
    ],
)
def test_gaussian_process_agrees_with_scikit_learn(features, kernel, same):
    x, y = sample(features)
    model = sk.GaussianProcess(kernel, noise=0.05, mean=0.0, window=70)
    model.learn_many(x, y)
    peer = GaussianProcessRegressor(same, alpha=0.05, optimizer=None).fit(x[-70:], y[-70:])
    for found, expected in zip(model.predict_many(x[:30], True), peer.predict(x[:30], True), strict=True):
        assert found == pytest.approx(expected, abs=1e-9)
    assert model.log_marginal_likelihood() == pytest.approx(peer.log_marginal_likelihood_value_)


@pytest.mark.parametrize("features", [1, 2])
@pytest.mark.parametrize(("degree", "kind"), [(0, "lc"), (1, "ll")])
def test_kernel_regression_agrees_with_statsmodels(features, degree, kind):
    x, y = sample(features)
    bandwidths = [0.5, 0.9][:features]
    model = sk.NadarayaWatson(bandwidths, degree=degree, window=120)
    model.learn_many(x, y)
    expected, _ = KernelReg(y[-120:], x[-120:], "c" * features, kind, bw=bandwidths).fit(x[:30])
    assert model.predict_many(x[:30]) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("features", [1, 2])
@pytest.mark.parametrize(("degree", "kind"), [(0, "lc"), (1, "ll")])
def test_tuning_finds_as_good_a_cross_validation_score_as_statsmodels(features, degree, kind):
    x, y = sample(features, 80)
    model = sk.NadarayaWatson(degree=degree)
    model.learn_many(x, y)
    model.tune()
    peer = KernelReg(y, x, "c" * features, kind, bw="cv_ls")
    score = peer.cv_loo(np.atleast_1d(model.tuned["bandwidth"]), peer.est[kind])
    assert score <= 1.002 * peer.cv_loo(peer.bw, peer.est[kind])


@pytest.mark.parametrize(
    ("features", "kernel", "same"),
    [
        (2, ours.RBF(), C() * theirs.RBF([1, 1])),
        (2, ours.Matern(nu=2.5), C() * theirs.Matern([1, 1], nu=2.5)),
        (
            1,
            ours.Periodic(np.pi) + ours.RBF(),
            C() * theirs.ExpSineSquared(1, np.pi, periodicity_bounds="fixed") + C() * theirs.RBF(5),
        ),
    ],
)
def test_tuning_finds_as_much_evidence_as_scikit_learn(features, kernel, same):
    x, y = sample(features, 120)
    model = sk.GaussianProcess(kernel, mean=0.0)
    model.learn_many(x, y)
    model.tune()
    peer = GaussianProcessRegressor(same + theirs.WhiteKernel(0.1)).fit(x, y)
    assert model.log_marginal_likelihood() >= peer.log_marginal_likelihood_value_ - 0.05
