"""The SVD and the truncated SVD."""

import numpy as np
import pytest

import tilewise as tw


def rebuilt(found):
    u, values, vh = (part.numpy() for part in found)
    return u * values @ vh


@pytest.mark.parametrize("shape", [(23, 9), (9, 23), (6, 6), (0, 3), (3, 0)])
def test_it_agrees_with_numpy(s, random, dtype, shape, assert_close):
    a = random(shape, dtype)
    expected = np.linalg.svd(a, full_matrices=False)
    found = s.svd(s.upload(a, layout="grid")).wait()
    assert [(part.shape, part.dtype) for part in found] == [(e.shape, e.dtype) for e in expected]
    assert_close(found.s, expected.S)
    assert_close(s.svd(a, compute_uv=False), expected.S)
    np.testing.assert_allclose(rebuilt(found), a, atol=200 * np.finfo(dtype).eps)
    assert found.u.report.algorithm == "qr-svd"


@pytest.mark.parametrize("method", ["polar", "direct"])
@pytest.mark.parametrize("shape", [(12, 5), (5, 12), (3, 0)])
def test_full_matrices_of_a_singular_matrix(s, random, method, shape):
    a = random((shape[0], 2), np.complex128) @ random((2, shape[1]))
    found = s.svd(a, full_matrices=True, verify=True, method=method)
    u, values, vh = (part.numpy() for part in found)
    for square, order in zip((u, vh), shape, strict=True):
        np.testing.assert_allclose(square @ square.conj().T, np.eye(order), atol=1e-14)
    k = len(values)
    np.testing.assert_allclose(u[:, :k] * values @ vh[:k], a, atol=1e-13)
    assert ("polar" in found.s.report.algorithm) == (method == "polar" and k > 0)
    assert found.s.report.residual < 30


def test_views(s, random):
    a = random((12, 10), np.complex128)
    stored = s.upload(a, layout="grid")
    for view in (lambda x: x.T, lambda x: x.conj(), lambda x: x[2:9, 1:].conj().T):
        np.testing.assert_allclose(rebuilt(s.svd(view(stored))), view(a), atol=1e-13)


def test_a_tall_single_precision_matrix_with_a_large_mean(bulk, random):
    a = 1000 + random((200_000, 8), np.float32)
    u, values, _ = (part.numpy().astype(float) for part in bulk.svd(a))
    np.testing.assert_allclose(values, np.linalg.svdvals(a.astype(float)), rtol=1e-3)
    np.testing.assert_allclose(u.T @ u, np.eye(8), atol=2e-5)


def test_truncated_finds_the_best_approximation(s, random, dtype, assert_close):
    u, _, vh = np.linalg.svd(random((50, 40), dtype), full_matrices=False)
    values = (0.5 ** np.arange(40)).astype(u.real.dtype)
    found = s.truncated_svd(s.upload(u * values @ vh, layout="grid"), 4)
    assert isinstance(found, tw.SVD)
    assert_close(found.s, values[:4])
    best = u[:, :4] * values[:4] @ vh[:4]
    np.testing.assert_allclose(rebuilt(found), best, atol=200 * np.finfo(dtype).eps)


def test_truncated_takes_its_settings(s, random):
    a = random((40, 30))

    def largest(**settings):
        return float(s.truncated_svd(a, np.int64(1), **settings).s)

    rough = largest(oversampling=0, power_iterations=0)
    assert rough == largest(oversampling=0, power_iterations=0, seed=0)
    assert rough != largest(oversampling=0, power_iterations=0, seed=2**64 - 1)
    assert rough < largest(oversampling=0, power_iterations=2) < np.linalg.norm(a, 2)
    assert largest(oversampling=29, power_iterations=0) == pytest.approx(np.linalg.norm(a, 2))


@pytest.mark.parametrize("decay", [0, 0.5, 2])
def test_truncated_beats_scikit_learn_by_default(bulk, random, decay):
    from sklearn.utils.extmath import randomized_svd

    a = random((500, 300)) * np.arange(1, 301.0) ** -decay
    exact = np.linalg.svdvals(a)[:5]
    found = bulk.truncated_svd(a, 5)
    assert found.s.report.algorithm == "krylov-svd"
    error = np.abs(found.s.numpy() / exact - 1).max()
    theirs = np.abs(randomized_svd(a, 5, random_state=0)[1] / exact - 1).max()
    assert error <= min(1e-5, max(theirs, 1e-14))
    u, values, vh = (part.numpy() for part in bulk.truncated_svd(a, 5, tolerance=1e-10))
    assert (np.linalg.norm(a @ vh.T - u * values, axis=0) <= 1e-10 * values).all()


def test_bad_input_is_named(s):
    a = np.ones((4, 3))
    for call, words in [
        (lambda: s.svd(a[0]), "two dimensions"),
        (lambda: s.svd(a, method="jacobi"), "method is 'jacobi'"),
        (lambda: s.truncated_svd(a, 1, tolerance=-1), "tolerance is -1"),
        (lambda: s.truncated_svd(a, 4), "rank is 4 but A is 4×3"),
        (lambda: s.truncated_svd(a, 1.5), "rank is 1.5"),
        (lambda: s.truncated_svd(a, 1, seed=-1), "seed is -1"),
        (lambda: s.truncated_svd(a, 1, power_iterations=1001), "from 0 to 1000"),
    ]:
        with pytest.raises(tw.InvalidArgumentError, match=words):
            call()
    with pytest.raises(np.linalg.LinAlgError, match="NaN or infinity at row 0, column 1"):
        s.svd([[1, np.nan, 3]]).wait()
