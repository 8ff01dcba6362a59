"""Every function on handles gives NumPy's values, types, shapes and errors, on 1 to 6 ranks."""

import numpy as np
import pytest
from numpy_cases import INDEXING, NUMPY, STANDARD, ufunc_case
from numpy_compositions import COMPOSITIONS
from numpy_oracle import Draw, LargeDraw, compare

from tilewise import array_api
from tilewise._matrix import dispatch
from tilewise._numpy import inspection, quantiles

ELEMENTWISE = [
    name
    for name in array_api.__all__
    if isinstance(getattr(np, name, None), np.ufunc) and name not in STANDARD
]


@pytest.fixture(
    scope="module",
    params=[(1, 1), (2, 1), (1, 3), (2, 2), (5, 1), (2, 3)],
    ids=lambda grid: f"{grid[0]}x{grid[1]}",
)
def pool(request, start_pool):
    with start_pool(grid=request.param, block_size=4) as session:
        yield session


def compare_all(cases, pool, draws, namespace=np, kind=Draw):
    failures = []
    for name, case in cases.items():
        try:
            compare(name if namespace is np else f"xp.{name}", case, pool, draws, namespace, kind)
        except AssertionError as failure:
            failures.append(failure)
    if failures:
        raise ExceptionGroup("handles differ from NumPy", failures)


def test_the_standard(pool):
    cases = {**STANDARD, **{name: ufunc_case(name) for name in ELEMENTWISE}}
    compare_all(cases, pool, 2, pool.zeros(()).__array_namespace__())


def test_numpys_functions(pool):
    compare_all({**STANDARD, **NUMPY}, pool, 2)


def test_numpys_functions_beyond_the_standard(pool):
    compare_all(COMPOSITIONS, pool, 2)


def test_indexing_and_views(pool):
    compare_all(INDEXING, pool, 25)


def test_large_arrays(start_pool):
    names = "reshape roll repeat tile concat sort argsort unique_all nonzero take_along_axis isin"
    cases = {name: STANDARD[name] for name in names.split()}
    with start_pool(ranks=3, block_size=64) as session:
        compare_all({**cases, **INDEXING}, session, 3, kind=LargeDraw)


def test_every_function_has_a_case():
    needs_no_pool = {"broadcast_shapes", "finfo", "iinfo", "isdtype", "from_dlpack"}
    needs_no_pool.add("__array_namespace_info__")
    functions = {name for name in array_api.__all__ if callable(getattr(array_api, name))}
    assert functions - {*STANDARD, *ELEMENTWISE, *COMPOSITIONS} == needs_no_pool
    entered = {function for function in vars(np).values() if callable(function)}
    entered &= set(dispatch.IMPLEMENTATIONS) - {np.ufunc}
    names = " ".join([*STANDARD, *NUMPY, *COMPOSITIONS]).split()
    tested = {getattr(np, name, None) for name in names}
    assert entered - tested == set(inspection.DOWNLOADS)


@pytest.mark.parametrize("method", quantiles.METHODS)
def test_every_method_of_quantiles(s, random, assert_close, method):
    """Each column has another number of values, and many quantiles fall on or between two."""
    X, q = np.where(np.tri(9, k=-1), np.nan, random((9, 9))), np.arange(41) / 40
    assert_close(
        np.nanquantile(s.upload(X), q, 0, method=method), np.nanquantile(X, q, 0, method=method)
    )


@pytest.mark.parametrize("function", [np.var, np.nanvar, np.nanstd])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_spread_without_degrees_of_freedom(s, function):
    a = np.array([[1, 2, 4], [2, np.nan, 7], [np.nan, np.nan, 5]])
    np.testing.assert_allclose(function(s.upload(a), 0, ddof=2).numpy(), function(a, 0, ddof=2))
