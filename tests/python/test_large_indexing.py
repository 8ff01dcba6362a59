"""Indexing and sorting at sizes that reach the kernels for long lists and large outputs."""

import numpy as np
import pytest


@pytest.fixture(scope="module")
def one_rank(start_pool):
    with start_pool(ranks=1) as pool:
        yield pool


@pytest.mark.parametrize("pool", ["one_rank", "bulk"])
def test_a_long_list_of_rows(request, pool, random, dtype):
    x = random((3000, 230), dtype)
    rows = np.random.default_rng(1).integers(-3000, 3000, 10_007)
    a = request.getfixturevalue(pool).upload(x)
    np.testing.assert_array_equal(np.asarray(a[rows]), x[rows], strict=True)


@pytest.mark.parametrize("pool", ["one_rank", "bulk"])
@pytest.mark.parametrize("real", ["float32", "float64"])
def test_a_long_sort_keeps_the_order_of_zeros_and_puts_nan_last(request, pool, random, real):
    x = random((600_001,), np.dtype(real)).round(1)
    x[::97], x[1::97], x[2::97] = np.nan, -np.nan, np.inf
    a = request.getfixturevalue(pool).upload(x)
    order = np.argsort(x, kind="stable")
    np.testing.assert_array_equal(np.asarray(np.argsort(a)), order, strict=True)
    values = np.asarray(np.sort(a))
    np.testing.assert_array_equal(values, x[order], strict=True)
    np.testing.assert_array_equal(np.signbit(values[values == 0]), np.signbit(x[x == 0]))
