"""SciPy's iterative solvers on resident matrices."""

import numpy as np
import pytest
from scipy import special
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


@pytest.mark.parametrize(
    "solver",
    ["cg", "cgs", "bicg", "bicgstab", "gmres", "lgmres", "gcrotmk", "minres", "qmr", "tfqmr"],
)
def test_solvers_take_a_handle_as_it_is(s, random, solver):
    X = random((200, 100))
    A, b = X.T @ X + 500 * np.eye(100), random(100)
    a = s.upload(A, layout="grid")
    sizes = []
    download = tw.Matrix.numpy
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tw.Matrix, "numpy", lambda m: sizes.append(m.size) or download(m))
        x, status = getattr(linalg, solver)(a, b, rtol=1e-8)
    assert (status, max(sizes)) == (0, 100)
    assert np.linalg.norm(A @ np.asarray(x) - b) < 1e-6 * np.linalg.norm(b)


def test_least_squares_and_spectra_of_a_handle_as_it_is(s, random):
    A, b = random((30, 9)), random(30)
    a = s.upload(A, layout="tall")
    for solver in linalg.lsqr, linalg.lsmr:
        x = solver(a, b, atol=1e-12, btol=1e-12, conlim=1e12)[0]
        np.testing.assert_allclose(np.asarray(x), np.linalg.lstsq(A, b)[0], atol=1e-6)
    values = np.linalg.svdvals(A)[1::-1]
    np.testing.assert_allclose(np.sort(np.asarray(linalg.svds(a, k=2, rng=0)[1])), values)
    found = linalg.lobpcg(a.T @ a, random((9, 1)), tol=1e-6, maxiter=100)[0]
    np.testing.assert_allclose(np.asarray(found), values[1] ** 2)
    np.testing.assert_allclose(linalg.eigsh(a.T @ a, k=2, return_eigenvectors=False), values**2)


@pytest.mark.parametrize("name", ["erf", "erfc", "expit", "gammaln"])
def test_special_functions(s, random, assert_close, name):
    X, function = np.abs(random((9, 5))), getattr(special, name)
    assert_close(function(s.upload(X, layout="grid")), function(X))
