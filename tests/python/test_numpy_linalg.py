"""What NumPy's own tests of `numpy.linalg` cannot see: where results stay, and when errors come."""

import inspect

import numpy as np
import pytest

import tilewise as tw
from tilewise import array_api

ORDERS = [None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]


def magnitudes(result):
    """Vectors are settled only up to their phases."""
    return tuple(map(abs, result))


# `a` is 13×13 and positive definite, and `b` is 13×6.
CALLS = {
    "cholesky": lambda la, a, b: (la.cholesky(np.tril(a)), la.cholesky(np.triu(a), upper=True)),
    "solve": lambda la, a, b: (la.solve(a, b), la.solve(a, b[:, 0]), la.inv(a)),
    "det": lambda la, a, b: (la.det(b[:6]), *la.slogdet(b[:6])),
    "eigh": lambda la, a, b: (*magnitudes(la.eigh(np.tril(a))), la.eigvalsh(a)),
    "qr": lambda la, a, b: (*la.qr(b), *la.qr(b.T), *la.qr(a), la.qr(b, mode="complete").R),
    "svd": lambda la, a, b: (*magnitudes(la.svd(b, full_matrices=False)), la.svdvals(b.T)),
    "pinv": lambda la, a, b: (la.pinv(b), la.pinv(b.T, rtol=0.6)),
    "matrix_power": lambda la, a, b: tuple(la.matrix_power(a, n) for n in (-3, 0, 1, 6)),
    "matrix_norm": lambda la, a, b: tuple(la.matrix_norm(b, ord=p, keepdims=True) for p in ORDERS),
    "vector_norm": lambda la, a, b: tuple(
        la.vector_norm(b, axis=axis, ord=p, keepdims=axis == 1)
        for p in (0, 3, 0.5, *ORDERS[3:])
        for axis in (None, 0, 1, (1, 0))
    ),
    "products": lambda la, a, b: (
        la.matmul(a, b),
        la.vecdot(b, b, axis=0),
        la.tensordot(a, b, axes=1),
        la.outer(a[0], b[0]),
        la.cross(b[:, :3], b[:, 3:]),
        la.trace(b, offset=-1),
        la.diagonal(la.matrix_transpose(b), offset=2),
    ),
}


@pytest.mark.parametrize("namespace", [np.linalg, array_api.linalg], ids=["numpy", "standard"])
def test_results_are_numpys_and_stay_on_the_pool(s, random, dtype, assert_close, namespace):
    B, (Q, _) = random((13, 6), dtype), np.linalg.qr(random((13, 13), dtype))
    A = (Q * np.linspace(1, 2, 13, dtype=B.real.dtype)) @ Q.conj().T
    a, b = s.upload(A, layout="grid"), s.upload(B, layout="grid")
    before = s.status().bytes_downloaded
    results = {name: call(namespace, a, b) for name, call in CALLS.items()}
    assert s.status().bytes_downloaded == before
    for name, call in CALLS.items():
        for found, expected in zip(results[name], call(np.linalg, A, B), strict=True):
            assert_close(found, expected, ulps=1000)


@pytest.mark.parametrize("axis", [(0, 1), (1, 0), (-1, -2)])
def test_the_order_of_a_norms_axes_counts(s, random, assert_close, axis):
    B = random((13, 6))
    for order in ORDERS:
        expected = np.linalg.norm(B, order, axis, keepdims=True)
        assert_close(np.linalg.norm(s.upload(B), order, axis, keepdims=True), expected)


def test_float32_is_computed_in_double_precision_as_numpy_does(s, random, assert_close):
    """With NumPy's cut-offs, float32's own rounding would count as a thirteenth direction."""
    B = np.column_stack([np.eye(12)[np.arange(50) % 12], np.ones(50)]).astype(np.float32)
    y, b = random(50, np.float32), s.upload(B, layout="grid")
    assert_close(np.linalg.pinv(b, 1e-12), np.linalg.pinv(B, 1e-12), ulps=2)
    x, residuals, rank, _ = np.linalg.lstsq(b, y)
    assert_close(x, np.linalg.lstsq(B, y)[0], ulps=2)
    assert (int(rank), residuals.shape) == (12, (0,))
    assert int(np.linalg.matrix_rank(b)) == int(array_api.linalg.matrix_rank(b)) == 12


@pytest.mark.parametrize("namespace", [np.linalg, array_api.linalg], ids=["numpy", "standard"])
@pytest.mark.parametrize(
    ("name", "matrix", "cause"),
    [
        ("cholesky", [[1, 2], [2, 1]], "positive definite"),
        ("inv", [[1, 2], [2, 4]], "singular"),
        ("inv", [[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]], "singular"),
        ("solve", [[1, 2], [2, 4]], "singular"),
        *[(name, [[1, 2, 3]], "square") for name in ("cholesky", "inv", "solve", "det", "eigh")],
        *[(name, [1, 2], "2-D") for name in ("qr", "svd", "svdvals", "pinv")],
        *[
            (name, [[1, 0], [np.nan, 1]], "(?i)nan|finite")
            for name in ("cholesky", "inv", "solve", "eigh", "qr", "svd", "pinv")
        ],
    ],
)
def test_the_call_itself_raises(s, namespace, name, matrix, cause):
    a = s.upload(matrix)
    with pytest.raises(np.linalg.LinAlgError, match=cause):
        getattr(namespace, name)(a, *[a] * (name == "solve"))


def test_a_singular_matrix_has_a_determinant_and_a_condition_number(s):
    a = s.upload([[1, 2], [2, 4]])
    assert [float(x) for x in (np.linalg.det(a), *np.linalg.slogdet(a))] == [0, 0, -np.inf]
    assert float(np.linalg.cond(a, 1)) == np.inf
    assert np.isnan(float(np.linalg.det(a * np.nan)))


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (np.linalg.eig, "linalg.eig;"),
        (np.linalg.eigvals, "linalg.eigvals;"),
        (array_api.linalg.eig, "linalg.eig;"),
        (array_api.linalg.eigvals, "linalg.eigvals;"),
        (lambda a: np.linalg.solve(a, np.ones((3, 2, 2))), "linalg.solve on a stack"),
        (lambda a: np.linalg.solve(np.ones((3, 2, 2)), a), "linalg.solve on a stack"),
        (lambda a: np.einsum("ij,kl->ijkl", a, a), "einsum"),
        (lambda a: np.pad(a, 1, "median"), "numpy.pad with mode='median'"),
        (lambda a: np.histogram(a, "auto"), "numpy.histogram with bins='auto'"),
    ],
)
def test_what_the_pool_lacks_is_refused_by_name(s, call, name):
    a, before = s.eye(2), s.status().bytes_downloaded
    with pytest.raises(TypeError, match=name):
        call(a)
    assert s.status().bytes_downloaded == before


def test_signatures_are_those_of_the_standard(s):
    strict = pytest.importorskip("array_api_strict").linalg
    ours = s.eye(2).__array_namespace__().linalg

    def parameters(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    assert set(ours.__all__) == set(strict.__all__)
    for name in ours.__all__:
        assert parameters(getattr(ours, name)) == parameters(getattr(strict, name)), name


def test_a_long_chain_is_multiplied_in_the_cheapest_order(s, random, assert_close):
    """From the left, the first product would not fit on the pool."""
    x = random((200_000, 1))
    column = s.upload(x)
    assert_close(
        np.linalg.multi_dot([column, column.T, column, np.ones(1)]), x[:, 0] * (x.T @ x)[0]
    )
    with pytest.raises(tw.OutOfMemoryError):
        column @ column.T
