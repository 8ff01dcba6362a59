"""`verify=True` reports its residual, and raises no false alarm. tests/verify adds errors."""

import os
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg

import tilewise as tw


def residual(result):
    assert result.report.HasField("residual")
    return result.report.residual


def every_operation(s, a, b):
    """The residuals of all that takes a matrix of full rank, however ill-conditioned."""
    factors = s.qr(a, verify=True)
    k = min(a.shape)
    results = [
        s.multiply(a.T, b, verify=True),
        factors,
        s.qr(a, r_only=True, verify=True),
        s.lstsq(a, b, rcond=0, verify=True),
        s.lstsq(a, b, damp=1e-3, rcond=0, refine=True, verify=True),
        s.solve_triangular(factors.r[:, :k], b[:k], rcond=0, verify=True),
        s.solve_triangular(factors.r[:, :k], b[:k], side="right", rcond=0, verify=True),
    ]
    if a.shape[0] >= a.shape[1]:
        results.append(s.lstsq(factors, b, rcond=0, verify=True))
        results.append(s.lstsq(a, b, factorization=factors, rcond=0, verify=True))
    if a.shape[0] == a.shape[1]:
        results.append(s.solve(a, b, rcond=0, verify=True))
    return [residual(result) for result in results]


@pytest.mark.parametrize("shape", [(30, 11), (11, 30), (17, 17)])
def test_ordinary_residuals_are_small(s, random, dtype, shape):
    a = s.upload(random(shape, dtype), layout="grid")
    assert 0 < max(every_operation(s, a, random(shape[0], dtype))) < 16


def test_only_a_verified_step_has_a_residual(s):
    a = np.array([[3.0, 1], [1, 2]])
    assert not s.multiply(a, a).report.HasField("residual")
    assert residual(s.multiply(a, np.zeros(2), verify=True)) == 0
    assert residual(s.cholesky(a, verify=True)) < 4
    assert residual(s.solve(a, a, positive_definite=True, verify=True)) < 4


def test_long_sums_of_equal_terms(bulk, dtype):
    """Their rounding errors do not average out."""
    a = np.full((100_000, 4), 0.1, dtype)
    a[:75_000, 1], a[75_000:, 1] = 0.7, -2.1
    a[::2, 2] = 1.3
    a[::3, 3] = -0.9
    a = bulk.upload(a)
    residual(bulk.multiply(a.T, a, verify=True))
    every_operation(bulk, a, bulk.upload(np.full(100_000, 0.3, dtype)))
    square = np.full((600, 600), 0.1, dtype) + np.eye(600, dtype=dtype)
    every_operation(bulk, bulk.upload(square), square.sum(axis=1))
    residual(bulk.cholesky(square, verify=True))
    residual(bulk.solve(square, square.sum(axis=1), positive_definite=True, verify=True))


@pytest.mark.parametrize("entry", [0.013, 1 / 3, 0.37, 7.7])
def test_qr_of_equal_entries_stays_clear_of_its_limit(bulk, entry):
    assert residual(bulk.qr(entry + np.eye(600), verify=True)) < 1200


def test_classic_hard_matrices(bulk, random):
    n = 300
    steps = np.triu(np.full((n, n), -1.0), 1) + np.eye(n)
    kahan = 0.95 ** np.arange(n)[:, None] * (0.3 * steps + 0.7 * np.eye(n))
    sparse = np.where(np.abs(random((n, n))) > 2.5, random((n, n)), np.eye(n))
    scaled = 10 ** (6 * random((n, 1))) * sparse * 10 ** (6 * random(n))
    for a in (scipy.linalg.hilbert(12), np.vander(np.linspace(0, 1, 20)), steps, kahan, scaled):
        every_operation(bulk, bulk.upload(a), random(len(a)))
    residual(bulk.cholesky(scipy.linalg.hilbert(11), verify=True))
    residual(bulk.cholesky(scipy.linalg.hilbert(n) + 1e-13 * np.eye(n), verify=True))


@pytest.mark.parametrize("name", ["illc1033", "well1850", "bcsstk01", "mhd1280b"])
def test_public_matrices(bulk, random, name):
    path = Path(os.environ.get("TILEWISE_TEST_DATA", ""), "mtx", f"{name}.mtx")
    if not path.exists():
        pytest.skip("TILEWISE_TEST_DATA does not hold the matrix")
    a = bulk.load(path)
    b = random(a.shape[0], a.dtype)
    every_operation(bulk, a, b)
    if a.shape[0] == a.shape[1]:
        residual(bulk.cholesky(a, verify=True))
        residual(bulk.solve(a, b, positive_definite=True, rcond=0, verify=True))


def test_a_result_that_overflows_fails(s):
    with pytest.raises(tw.InternalError, match=r"verification failed: .* and the limit is 33"):
        s.multiply([[1e200]], [[1e200]], verify=True).numpy()


def test_input_that_is_not_finite(s):
    a = np.ones((3, 3))
    a[2, 0] = np.inf
    with pytest.raises(tw.InvalidArgumentError, match=r"A has NaN or infinity in row 2 .* cannot"):
        s.multiply(a, np.ones(3), verify=True).wait()
    assert np.isinf(s.multiply(a, np.ones(3)).numpy()[2])
