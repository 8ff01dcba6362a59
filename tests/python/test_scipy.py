"""SciPy's iterative solvers on resident matrices."""

import numpy as np
import pytest
from scipy.sparse import linalg

import tilewise as tw


@pytest.mark.parametrize("solver", [linalg.cg, linalg.gmres, linalg.bicg])
def test_linear_systems(s, random, dtype, solver):
    X = random((30, 20), dtype)
    A, b = X.conj().T @ X + 20 * np.eye(20, dtype=dtype), random(20, dtype)
    x, status = solver(tw.aslinearoperator(s.upload(A, layout="grid")), b, rtol=1e-5)
    assert status == 0
    assert np.linalg.norm(A @ x - b) < 1e-4 * np.linalg.norm(b)


def test_least_squares_and_singular_values(s, random):
    A, b = random((30, 9), complex), random(30, complex)
    operator = tw.aslinearoperator(s.upload(A, layout="tall"))
    x = linalg.lsqr(operator, b, atol=1e-12, btol=1e-12)[0]
    np.testing.assert_allclose(x, np.linalg.lstsq(A, b)[0], atol=1e-9)
    largest = linalg.svds(operator, k=2, return_singular_vectors=False, rng=0)
    np.testing.assert_allclose(sorted(largest), np.linalg.svdvals(A)[1::-1])


@pytest.mark.parametrize("shape", [(9,), (9, 1), (9, 3)])
def test_wider_vectors_never_widen_the_matrix(s, random, shape):
    A, x = random((12, 9), np.float32), random(shape, complex)
    operator = tw.aslinearoperator(s.upload(A, layout="grid"))
    np.testing.assert_allclose(operator @ x, A @ x, atol=1e-5, strict=True)
