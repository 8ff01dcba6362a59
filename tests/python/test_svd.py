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
    assert rough < largest(oversampling=0) < np.linalg.norm(a, 2)
    assert largest(oversampling=29, power_iterations=0) == pytest.approx(np.linalg.norm(a, 2))


def test_bad_input_is_named(s):
    a = np.ones((4, 3))
    for call, words in [
        (lambda: s.svd(a[0]), "two dimensions"),
        (lambda: s.svd([[1, np.nan, 3]]).wait(), "NaN or infinity at row 0, column 1"),
        (lambda: s.truncated_svd(a, 4), "rank is 4 but A is 4×3"),
        (lambda: s.truncated_svd(a, 1.5), "rank is 1.5"),
        (lambda: s.truncated_svd(a, 1, seed=-1), "seed is -1"),
        (lambda: s.truncated_svd(a, 1, power_iterations=1001), "from 0 to 1000"),
    ]:
        with pytest.raises(tw.InvalidArgumentError, match=words):
            call()
