"""scikit-learn's estimators fit and predict on handles as on arrays, and X stays on the pool."""

import contextlib

import numpy as np
import pytest

import tilewise as tw

sklearn = pytest.importorskip("sklearn", minversion="1.9")

from sklearn.decomposition import PCA  # noqa: E402
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis  # noqa: E402
from sklearn.kernel_approximation import Nystroem  # noqa: E402
from sklearn.linear_model import Ridge, RidgeCV  # noqa: E402
from sklearn.metrics import median_absolute_error  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import StandardScaler  # noqa: E402

SAMPLES, FEATURES = 600, 12
SKETCHED = {"svd_solver": "randomized", "power_iteration_normalizer": "QR", "random_state": 0}
ALPHAS = (0.1, 30.0, 1e4)

# An estimator, the kind of its target, and the methods and attributes to compare.
PCA_PARTS = "transform components_ explained_variance_ratio_ noise_variance_"
RIDGE_PARTS = "predict score coef_ intercept_"
LDA_PARTS = "predict predict_proba score coef_ intercept_ classes_"
CASES = {
    "PCA, full": (PCA(5, svd_solver="full"), None, f"{PCA_PARTS} score_samples"),
    "PCA, covariance": (PCA(5, svd_solver="covariance_eigh", whiten=True), None, PCA_PARTS),
    "PCA, randomized": (PCA(5, **SKETCHED), None, PCA_PARTS),
    "PCA, by variance": (PCA(0.9), None, f"{PCA_PARTS} fit_transform"),
    "Ridge": (Ridge(solver="svd"), "value", RIDGE_PARTS),
    "Ridge, two targets": (Ridge(solver="svd"), "values", RIDGE_PARTS),
    "RidgeCV": (RidgeCV(ALPHAS), "value", f"{RIDGE_PARTS} best_score_"),
    "RidgeCV, by SVD": (
        RidgeCV(ALPHAS, gcv_mode="svd", alpha_per_target=True),
        "values",
        RIDGE_PARTS,
    ),
    "LDA": (LinearDiscriminantAnalysis(), "class", LDA_PARTS),
    "LDA, two classes": (LinearDiscriminantAnalysis(), "sign", LDA_PARTS),
    "StandardScaler": (StandardScaler(), None, "transform inverse_transform mean_ scale_"),
    "Nystroem": (Nystroem(gamma=0.01, n_components=20, random_state=0), None, "transform"),
    "a pipeline to LDA": (
        make_pipeline(StandardScaler(), PCA(6), LinearDiscriminantAnalysis()),
        "class",
        "predict predict_proba score",
    ),
    "a pipeline to Ridge": (
        make_pipeline(StandardScaler(), PCA(6, **SKETCHED), Ridge(solver="svd")),
        "value",
        "predict score",
    ),
    "a pipeline to RidgeCV": (
        make_pipeline(StandardScaler(), Nystroem(n_components=20, random_state=0), RidgeCV(ALPHAS)),
        "value",
        "predict score",
    ),
}


def samples(target, dtype):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(SAMPLES, FEATURES)) * 1.25 ** np.arange(FEATURES) + 2
    values = X @ generator.normal(size=(FEATURES, 2)) + generator.normal(size=(SAMPLES, 2))
    targets = {
        "value": values[:, 0].astype(dtype),
        "values": values.astype(dtype),
        "class": np.digitize(values[:, 0], np.quantile(values[:, 0], [0.3, 0.6])) * 2,
        "sign": (values[:, 0] > values[:, 0].mean()).astype(int),
    }
    return X.astype(dtype), targets.get(target)


def outcomes(estimator, X, y, parts):
    fitted = sklearn.clone(estimator).fit(X, y)
    found = {name: getattr(fitted, name) for name in parts.split()}
    for name, part in found.items():
        if callable(part):
            found[name] = part(X, y) if name == "score" else part(X)
    return found


@pytest.fixture
def dispatching(s, monkeypatch):
    """Turns dispatch on, and checks that less than one column of X comes back meanwhile."""
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")

    @contextlib.contextmanager
    def watch():
        before = s.status().bytes_downloaded
        with sklearn.config_context(array_api_dispatch=True):
            yield
        assert s.status().bytes_downloaded - before < SAMPLES

    return watch


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("case", CASES)
def test_gives_numpys_results(s, dispatching, case, dtype):
    estimator, target, parts = CASES[case]
    X, Y = samples(target, dtype)
    x, y = s.upload(X, layout="tall"), None if Y is None else tw.array_api.asarray(Y, device=s)
    with dispatching():
        found = outcomes(estimator, x, y, parts)
    tolerance = 1e-9 if dtype is np.float64 else 2e-3
    for name, expected in outcomes(estimator, X, Y, parts).items():
        if np.ndim(expected):
            assert isinstance(found[name], tw.Matrix), name
            assert found[name].shape == expected.shape, name
        distance = np.linalg.norm(np.asarray(found[name]) - expected)
        assert distance <= tolerance * np.linalg.norm(expected), name
    np.testing.assert_array_equal(x.numpy(), X)


def test_a_median_of_errors_stays_on_the_pool(s, dispatching):
    X, _ = samples(None, float)
    x = s.upload(X)
    with dispatching():
        error = median_absolute_error(x[:, 0], x[:, 1])
    assert error == pytest.approx(median_absolute_error(X[:, 0], X[:, 1]))


def test_the_counter_sees_a_download(s, dispatching):
    x = s.upload(samples(None, float)[0])
    with pytest.raises(AssertionError), dispatching():
        np.asarray(x[:, 0])


def test_missing_values_are_passed_over_or_refused_as_with_arrays(s, dispatching):
    X, _ = samples(None, float)
    X[::7, 3] = np.nan
    with dispatching():
        scale = StandardScaler().fit(s.upload(X)).scale_
        with pytest.raises(ValueError, match="contains NaN"):
            PCA().fit(s.upload(X))
    np.testing.assert_allclose(scale.numpy(), np.nanstd(X, axis=0))
