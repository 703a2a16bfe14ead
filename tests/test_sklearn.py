import numpy as np
import pandas as pd
import pytest
from sklearn import gaussian_process as theirs
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from streamkern.kernels import RBF, Matern, Periodic
from streamkern.sklearn import GaussianProcessRegressor, KernelRegressor

both = pytest.mark.parametrize("kind", [KernelRegressor, GaussianProcessRegressor])


@parametrize_with_checks([KernelRegressor(), GaussianProcessRegressor()])
def test_scikit_learns_check(estimator, check):
    check(estimator)


@both
def test_column_names_are_checked(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind())


@both
def test_fit_learns_every_row_of_a_sorted_sine(kind):
    X = np.linspace(0, 30, 1100)[:, None]
    assert kind().fit(X, np.sin(X[:, 0])).score(X[:-1] + 0.01, np.sin(X[:-1, 0] + 0.01)) > 0.999


@pytest.mark.parametrize(
    ("model", "grid", "best"),
    [
        (KernelRegressor(), {"bandwidth": [0.1, 10.0]}, 0.1),
        (GaussianProcessRegressor(noise=0.01), {"kernel": [RBF(30.0, 1.0), Matern()]}, Matern()),
    ],
)
def test_in_a_pipeline_in_a_grid_search(model, grid, best):
    X = np.random.default_rng(0).uniform(0, 100, (150, 1))
    step = type(model).__name__.lower()
    search = GridSearchCV(
        make_pipeline(StandardScaler(), model), {f"{step}__{k}": v for k, v in grid.items()}
    )
    search.fit(X, np.sin(X[:, 0] / 8))
    assert (*search.best_params_.values(), search.best_score_ > 0.9) == (best, True)


@both
def test_a_frame_may_hold_text_times_and_gaps(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"at": pd.date_range("2027-01-01", periods=200, freq="7h"), "gappy": rng.normal(size=200)}
    )
    X["site"], X.loc[::9, "gappy"] = rng.choice(["north", "south"], 200), np.nan
    y = 3.0 * (X["site"] == "north") + (X["at"].dt.day_of_week >= 5)
    mean, std = kind().fit(X[:150], y[:150]).predict(X[150:], return_std=True)
    assert (type(mean), type(std)) == (np.ndarray, np.ndarray)
    assert mean == pytest.approx(y[150:].to_numpy(), abs=0.2)


@pytest.mark.parametrize(
    ("ours", "peer"),
    [
        (RBF(0.7, 2.0), 2.0 * theirs.kernels.RBF(0.7)),
        (Matern(1.3, 0.5), 0.5 * theirs.kernels.Matern(1.3)),
        (
            RBF(2.0, 1.0) + Periodic(3.0, 1.0, 1.0),
            theirs.kernels.RBF(2.0) + theirs.kernels.ExpSineSquared(1.0, 3.0),
        ),
    ],
)
def test_covariance_and_samples_agree_with_scikit_learns(ours, peer):
    rng = np.random.default_rng(0)
    X, y, queries = rng.uniform(0, 9, (45, 1)), rng.normal(size=45), rng.uniform(-1, 10, (11, 1))
    one = GaussianProcessRegressor(ours, noise=0.1, mean=0.0, window=30)
    with pytest.warns(UserWarning, match="window=None"):
        one.fit(X, y)
    other = theirs.GaussianProcessRegressor(peer, alpha=0.1, optimizer=None).fit(X[-30:], y[-30:])
    for how in "return_std", "return_cov":
        found, expected = (np.c_[model.predict(queries, **{how: True})] for model in (one, other))
        assert found == pytest.approx(expected, abs=1e-10)
    assert one.sample_y(queries, 4, random_state=5) == pytest.approx(other.sample_y(queries, 4, 5), abs=1e-6)


def test_a_large_fit_reaches_scikit_learns_likelihood():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(600, 2))
    y = np.sin(7 * X[:, 0]) * X[:, 1] + rng.normal(0, 0.1, 600)
    kernel = 1.0 * theirs.kernels.Matern([1.0, 1.0]) + theirs.kernels.WhiteKernel(0.1)
    best = theirs.GaussianProcessRegressor(kernel).fit(X, y).log_marginal_likelihood_value_
    assert GaussianProcessRegressor(mean=0.0).fit(X, y).model_.log_marginal_likelihood() > best - 0.1
