"""QR and products with its Q, through the SDK."""

import numpy as np
import pytest
import scipy.linalg

import tilewise as tw

MODES = [(side, adjoint) for side in ("left", "right") for adjoint in (False, True)]


def assert_factors(f, a):
    """LAPACK's two test ratios."""
    q, r = f.q().numpy(), f.r.numpy()
    bound = 30 * max(a.shape) * np.finfo(a.dtype).eps
    assert np.array_equal(r, np.triu(r))
    assert np.linalg.norm(a - q @ r, 1) <= bound * np.linalg.norm(a, 1)
    assert np.linalg.norm(np.eye(q.shape[1]) - q.conj().T @ q, 1) <= bound


def ormqr(reflectors, tau, c, side, adjoint):
    (routine,) = scipy.linalg.get_lapack_funcs(["ormqr"], [reflectors])
    op = "N" if not adjoint else "C" if c.dtype.kind == "c" else "T"
    return routine(side[0].upper(), op, reflectors[:, : len(tau)], tau, c, 64 * max(c.shape))[0]


@pytest.mark.parametrize("shape", [(23, 9), (9, 23)])
def test_the_parts_of_a_factorization(s, random, dtype, assert_close, shape):
    a = random(shape, dtype)
    f = s.qr(s.upload(a, layout="grid")).wait()
    m, k = shape[0], min(shape)
    assert (f.reflectors.shape, f.tau.shape, f.r.shape) == (shape, (k,), (k, shape[1]))
    assert_factors(f, a)
    assert f.report.algorithm in ("cholesky-qr", "cholesky-qr2", "tsqr")
    full = f.q(full=True)
    assert_close(full.H @ full, np.eye(m, dtype=dtype))
    assert_close(f.q(), full.numpy()[:, :k])
    assert_close(s.qr(a, r_only=True), f.r.numpy())


@pytest.mark.parametrize(("side", "adjoint"), MODES)
def test_reflectors_go_to_and_come_from_lapack(s, random, dtype, assert_close, side, adjoint):
    a = random((19, 7), dtype)
    c = random((19, 5) if side == "left" else (5, 19), dtype)
    ours = s.qr(s.upload(a, layout="tall"))
    expected = ormqr(ours.reflectors.numpy(), ours.tau.numpy(), c, side, adjoint)
    assert_close(ours.apply(c, side, adjoint), expected)

    (reflectors, tau), _ = scipy.linalg.qr(a, mode="raw")
    expected = ormqr(reflectors, tau, c, side, adjoint)
    reflectors[np.triu_indices(7)] = np.nan
    theirs = s.householder(s.upload(reflectors, layout="grid"), tau)
    assert_close(theirs.apply(s.upload(c, layout="grid"), side=side, adjoint=adjoint), expected)
    np.testing.assert_array_equal(theirs.reflectors.numpy(), reflectors)


def test_vectors_and_wider_types(s, random, assert_close):
    f = s.qr(random((9, 4)))
    q, v = f.q(full=True).numpy(), random(9, np.complex128)
    assert_close(f.apply(v), q @ v)
    assert_close(f.apply(v, side="right", adjoint=True), v @ q.T)


def test_a_single_precision_q_applies_to_wider_types(s, random):
    f, v = s.qr(random((9, 4), np.float32)), random(9)
    assert np.linalg.norm(f.apply(v).numpy()) == pytest.approx(np.linalg.norm(v), rel=1e-5)


def test_tau_of_another_factorization_is_refused(s, random):
    ours, theirs = (s.qr(random((9, 4))) for _ in range(2))
    with pytest.raises(tw.InvalidArgumentError, match="tau does not belong"):
        s.householder(ours.reflectors, theirs.tau).apply(random(9)).wait()


@pytest.mark.parametrize(
    "a",
    [
        [[1, 2], [2, 4], [3, 6]],
        [[1, 0, 2], [2, 0, 1], [3, 0, 5], [4, 0, 1]],
        [[1, 2, 3], [0, 4, 5], [0, 0, 6], [0, 0, 0]],
        [[0, 0], [0, 0]],
    ],
    ids=["dependent", "zero column", "triangular", "zero"],
)
def test_any_finite_matrix_is_factored(s, a):
    a = np.array(a, float)
    assert_factors(s.qr(s.upload(a, layout="tall")), a)


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_extreme_norms(s, scale):
    assert abs(float(s.qr([[3 * scale], [4 * scale]]).r)) / scale == pytest.approx(5, rel=1e-14)


def test_a_tall_matrix_with_condition_number_1e12(bulk, random):
    u, v = np.linalg.qr(random((3000, 20)))[0], np.linalg.qr(random((20, 20)))[0]
    a = u * np.logspace(0, -12, 20) @ v
    f = bulk.qr(bulk.upload(a, layout="tall"))
    q = f.q().numpy()
    assert np.linalg.norm(np.eye(20) - q.T @ q, 2) < 50 * np.finfo(float).eps
    assert_factors(f, a)
    assert f.report.algorithm == "shifted-cholesky-qr"


def test_empty_factors(s, random, assert_close):
    for m, n in [(0, 3), (3, 0)]:
        f = s.qr(np.zeros((m, n)))
        assert [each.numpy().shape for each in (f.r, f.tau, f.q())] == [(0, n), (0,), (m, 0)]
        assert_close(f.q(full=True), np.eye(m))
    c = random((5, 2))
    assert_close(s.householder(random((5, 3)), np.zeros(0)).apply(c), c, ulps=0)
    assert_close(s.householder(random((5, 3)), np.zeros(3)).apply(c), c, ulps=0)


def test_wrong_shapes_are_refused_with_both(s):
    with pytest.raises(tw.InvalidArgumentError, match=r"3×2 .* 3×1"):
        s.householder(np.ones((3, 2)), np.ones(3))
    f = s.qr(np.ones((3, 2)))
    with pytest.raises(tw.InvalidArgumentError, match=r"3×2.* 4×3"):
        f.apply(np.ones((4, 3)))
    with pytest.raises(tw.InvalidArgumentError, match=r"3×2.* 3×4"):
        f.apply(np.ones((3, 4)), side="right")
    with pytest.raises(tw.InvalidArgumentError, match="'left' or 'right'"):
        f.apply(np.ones(3), side="L")
    with pytest.raises(tw.InvalidArgumentError, match="two dimensions"):
        s.qr(np.ones(3))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_input_that_is_not_finite_is_an_error(s, random, value):
    a = random((21, 9))
    a[13, 6] = value
    with pytest.raises(tw.InvalidArgumentError, match="NaN or infinity at row 13, column 6"):
        s.qr(s.upload(a, layout="grid")).wait()
