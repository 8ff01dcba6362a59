"""Cholesky, square systems and Gram products from Python."""

import numpy as np
import pytest
import scipy.linalg

import tilewise as tw


def ratio(residual, *factors):
    """LAPACK's test ratio. NaN fails every comparison."""
    scale = np.prod([np.linalg.norm(factor) for factor in factors])
    return np.linalg.norm(residual) / (np.finfo(factors[0].dtype).eps * scale)


def definite(random, n, dtype):
    root = random((n, n), dtype)
    return root @ root.conj().T + np.eye(n, dtype=dtype)


@pytest.mark.parametrize("triangle", ["lower", "upper"])
@pytest.mark.parametrize("named", [False, True])
def test_cholesky_of_one_triangle(s, random, dtype, triangle, named):
    a = definite(random, 23, dtype)
    kept = np.tri(23, dtype=bool)
    stored = np.where(kept if triangle == "lower" else kept.T, a, np.nan if named else 0)
    factor = s.cholesky(
        s.upload(stored, layout="grid"), layout="grid", triangle=triangle if named else None
    )
    lower = factor.numpy()
    assert (lower.dtype, factor.report.algorithm) == (dtype, "cholesky")
    assert not np.triu(lower, 1).any()
    assert ratio(lower @ lower.conj().T - a, a) < 8


def test_a_cholesky_factor_needs_no_lower(s):
    factor = s.cholesky([[1, 1], [1, 2]])
    assert s.solve_triangular(factor, [1, 1], verify=True).numpy().tolist() == [1, 0]
    assert s.solve_triangular(factor.T, [1, 1], verify=True).numpy().tolist() == [0, 1]
    assert s.solve_triangular(factor, [1, 1], lower=False).numpy().tolist() == [1, 1]


def test_a_matrix_that_is_not_symmetric_is_refused(s, assert_close):
    a, b = [[2, 1], [3, 2]], [3, 3]
    with pytest.raises(tw.InvalidArgumentError, match=r"not symmetric: it has . at .*triangle"):
        s.solve(a, b, positive_definite=True).wait()
    with pytest.raises(tw.InvalidArgumentError, match="not symmetric"):
        s.cholesky([[4, 1], [2, 10]]).wait()
    assert_close(s.solve(a, b, positive_definite=True, triangle="upper"), np.ones(2))


def test_matrices_that_are_hermitian_to_rounding_are_taken(bulk, random, dtype):
    n = 200
    real = np.finfo(dtype).dtype
    b = random((n, n), dtype)
    basis = np.linalg.qr(b)[0]
    spectrum = np.geomspace(1, 1e3 if real == np.float32 else 1e7, n, dtype=real)
    spread = basis * spectrum @ basis.conj().T
    points = random((n, 3), real)
    squares = (points**2).sum(axis=1)
    kernel = np.exp(-(squares[:, None] - 2 * points @ points.T + squares) / 2)
    noisy = (kernel + np.eye(n) / 100).astype(dtype)
    units = 10 ** (2 * random(n, real))
    for a in (
        b * np.linspace(1, 2, n, dtype=real) @ b.conj().T + np.eye(n, dtype=dtype),
        spread,
        np.linalg.inv(spread),
        units[:, None] * spread * units,
        noisy,
        np.linalg.inv(noisy),
    ):
        assert a.dtype == dtype
        assert not np.array_equal(a, a.conj().T)
        bulk.cholesky(a, verify=True).wait()


@pytest.mark.parametrize("positive_definite", [False, True])
@pytest.mark.parametrize("shape", [(23,), (23, 9), (23, 0)])
def test_solve(s, random, dtype, positive_definite, shape):
    a = definite(random, 23, dtype) if positive_definite else random((23, 23), dtype)
    b = random(shape, dtype)
    view = s.upload(a.conj().T, layout="grid").H
    x = s.solve(view, b, positive_definite=positive_definite).numpy()
    assert (x.shape, x.dtype) == (shape, dtype)
    assert not b.size or ratio(a @ x - b, a, x) < 8


def test_matrices_of_several_panels(bulk, random, dtype):
    n = 1100
    a, b = random((n, n), dtype), random((n, 3), dtype)
    resident = bulk.upload(a)
    x = bulk.solve(resident, b).numpy()
    assert ratio(a @ x - b, a, x) < 16
    gram = bulk.multiply(resident.H, resident, beta=n, c=np.eye(n, dtype=dtype))
    g, lower = gram.numpy(), bulk.cholesky(gram).numpy()
    assert np.array_equal(g, g.conj().T)
    assert ratio(g - a.conj().T @ a - n * np.eye(n), a, a) < 2
    assert ratio(lower @ lower.conj().T - g, g) < 8
    x = bulk.solve(gram, b, positive_definite=True).numpy()
    assert ratio(g @ x - b, g, x) < 8


def test_small_and_empty_systems(s, assert_close):
    assert_close(s.solve([[0, 1], [2, 0]], [3, 4j]), np.array([2j, 3]))
    assert_close(s.cholesky([[4, 0], [2, 10]]), np.array([[2.0, 0], [1, 3]]))
    assert s.cholesky(np.empty((0, 0))).numpy().shape == (0, 0)
    assert s.solve(np.empty((0, 0)), np.empty((0, 2))).numpy().shape == (0, 2)


def test_failures_name_their_cause(s):
    def refused(words):
        return pytest.raises(tw.InvalidArgumentError, match=words)

    with refused(r"not positive definite: pivot 1 \(counting from 0\) is -3"):
        s.cholesky([[1, 2], [2, 1]]).wait()
    with refused("singular.* pivot 2"):
        s.solve(np.arange(1, 10).reshape(3, 3), np.ones(3)).wait()
    with refused("above 1/rcond = 10"):
        s.solve([[1, 1], [1, 1.01]], [1, 1], rcond=0.1).wait()
    with refused("A is 2×3; it must be square"):
        s.solve(np.ones((2, 3)), np.ones(2))
    with refused("two dimensions"):
        s.cholesky(np.ones(1))


@pytest.mark.parametrize("positive_definite", [False, True])
def test_normal_equations_of_dependent_columns_are_refused(bulk, random, positive_definite):
    """With rcond = ε, rounding lets some of these through."""
    for _ in range(60):
        x = random((20_000, 5), np.complex128)
        x[:, 4] = 0.3 * x[:, 0] + x[:, 1]
        with pytest.raises(tw.InvalidArgumentError, match=r"singular|not positive definite"):
            bulk.solve(x.conj().T @ x, np.ones(5), positive_definite=positive_definite).wait()


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (23, 9), (9, 23), (23, 23)])
def test_lu_has_lapacks_pivots(s, random, dtype, shape):
    a = random(shape, dtype)
    f = s.lu(s.upload(a, layout="grid"), verify=True)
    order, lower, upper = f.permutation.numpy(), f.l.numpy(), f.u.numpy()
    assert (order.dtype, order.shape, lower.dtype) == (np.int64, shape[:1], dtype)
    if a.size:
        assert np.array_equal(np.argsort(order), scipy.linalg.lu(a, p_indices=True)[0])
        assert ratio(lower @ upper - a[order], a) < 8


def test_factors_are_used_again(s, random, dtype):
    a, b = definite(random, 23, dtype), random((23, 2), dtype)
    f, root = s.lu(a), s.cholesky(a)
    kept = tw.LU(f.factors, f.permutation, f.a)
    for sides in b, b[:, 0], 1j * b:
        for x in s.solve(kept, sides, verify=True), s.cho_solve(root, sides, verify=True):
            assert (x.shape, x.dtype) == (sides.shape, sides.dtype)
            assert ratio(a @ x.numpy() - sides, a, x.numpy()) < 8


def test_inverses_and_determinants_are_numpys(s, random, dtype):
    a = random((12, 12), dtype)
    tolerance = 100 * np.finfo(dtype).eps * np.linalg.cond(a)
    found = [s.inv(a, verify=True), *s.determinant(a, verify=True)]
    expected = [np.linalg.inv(a), np.linalg.det(a), *np.linalg.slogdet(a)]
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        assert np.linalg.norm(ours.numpy() - theirs) <= tolerance * np.linalg.norm(theirs)
    assert [float(part) for part in s.determinant([[1, 2], [2, 4]])] == [0, 0, -np.inf]
    assert [float(part) for part in s.determinant(np.empty((0, 0)))] == [1, 1, 0]


@pytest.mark.parametrize(
    "a", [[[1, 1], [1, 1]], [[1, np.nan], [np.nan, 1]], [[1, 1, 1], [1, 1, 1]]]
)
def test_a_matrix_that_a_solver_cannot_use_is_numpys_error(s, a):
    for call in (
        lambda: s.inv(a, rcond=0),
        lambda: s.cholesky(a),
        lambda: s.solve(a, [1, 1]),
        lambda: s.solve(a, [1, 1], positive_definite=True),
        lambda: s.solve(s.lu(a), [1, 1], rcond=0),
        lambda: s.solve_triangular(np.subtract(a, 1), [1, 1], lower=True),
    ):
        with pytest.raises(np.linalg.LinAlgError):
            call().wait()


@pytest.fixture(scope="module")
def alone(start_pool):
    """One rank, which on a GPU has kernels of its own."""
    with start_pool(ranks=1) as pool:
        yield pool


def test_an_order_that_takes_several_panels_and_tiles(alone, random, dtype):
    n = 1100
    a, b = alone.upload(random((n, n), dtype)), random((n, 3), dtype)
    h = a + a.H + 8 * n**0.5 * alone.eye(n, dtype=dtype)
    root = alone.cholesky(h, verify=True)
    assert not np.triu(root.numpy(), 1).any()
    solved = [
        alone.solve(alone.lu(a, verify=True), b, rcond=0, verify=True),
        alone.solve(h, b, positive_definite=True, verify=True),
        alone.cho_solve(root, b, verify=True),
        *(alone.solve_triangular(t, b, verify=True) for t in (root.T, h.triu(), h.triu().H)),
    ]
    assert all(x.report.residual < n for x in solved)
    assert solved[0].report.algorithm == "lu"
    dent = np.zeros(n, dtype)
    dent[1050] = 16 * n**0.5
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite: pivot 1050"):
        alone.cholesky(h - alone.diag(dent)).wait()


def test_wilkinsons_matrix_never_gives_a_wrong_answer(s, random):
    def wilkinson(n):
        return np.column_stack([(np.eye(n) - np.tri(n, k=-1))[:, :-1], np.ones(n)])

    for n, algorithm in [(55, "lu"), (150, "qr")]:
        a, b = wilkinson(n), random(n)
        for solution in s.solve(a, b), s.solve(s.lu(a), b):
            x = solution.numpy()
            assert ratio(a @ x - b, a, x) < 8
            assert solution.report.algorithm == algorithm
        inverse = s.inv(a).numpy()
        assert ratio(a @ inverse - np.eye(n), a, inverse) < 8


@pytest.mark.parametrize("layout", ["grid", "tall", "wide", "replicated"])
def test_gram_products_are_exactly_hermitian(s, random, dtype, layout, assert_close):
    a = random((70, 45), dtype)
    m = s.upload(a, layout=layout)
    for product, expected, mirrored in (
        (m.H @ m, a.conj().T @ a, np.conj),
        (m @ m.T, a @ a.T, np.asarray),
        (
            s.multiply(m[3:, 2:], m[3:, 2:].H, alpha=-2),
            -2 * a[3:, 2:] @ a[3:, 2:].conj().T,
            np.conj,
        ),
    ):
        assert_close(product, expected)
        assert np.array_equal(product.numpy(), mirrored(product.numpy().T))
        assert product.report.algorithm.startswith("gram-")


def test_a_converted_matrix_still_makes_a_gram_product(s, random, assert_close):
    a = random((30, 20), np.float32)
    m = s.upload(a, layout="grid")
    product = s.multiply(m.T, m, alpha=1j)
    assert_close(product, 1j * (a.T @ a))
    assert product.report.algorithm.startswith("gram-")


def test_a_long_gram_product_on_one_rank(start_pool, assert_close):
    with start_pool(ranks=1) as pool:
        x = pool.random((1 << 16, 270), dtype=np.float32)
        assert_close(x.T @ x, (x.T @ x.copy()).numpy())


def test_a_gram_product_plans_half_the_work(bulk, random):
    a, b = (bulk.upload(random((4096, 128))) for _ in "ab")
    gram, plain = bulk.plan(bulk.multiply, a.H, a), bulk.plan(bulk.multiply, a.H, b)
    assert plain.algorithm == "stationary-a"
    if bulk.status().ranks[0].device == "cpu":
        assert gram.algorithm == "gram-sum"
        assert gram.flops == pytest.approx(plain.flops / 2, rel=0.01)
    else:
        assert (gram.algorithm, gram.flops) == ("gram-full", plain.flops)
