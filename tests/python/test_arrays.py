"""Creating, combining and reducing, against NumPy."""

import operator

import numpy as np
import pytest
import scipy.special
import scipy.stats

import tilewise as tw

equal = np.testing.assert_array_equal
LAYOUTS = ["grid", "tall", "wide", "replicated"]
OPERATORS = [operator.add, operator.sub, operator.mul, operator.truediv]
SHAPES = [(), (1,), (9,), (1, 9), (14, 1), (14, 9)]


def same(handle, expected):
    equal(handle.numpy(), expected, strict=True)


def test_constants(s, dtype):
    same(s.zeros((9, 14), dtype, layout="grid"), np.zeros((9, 14), dtype))
    same(s.ones(5, dtype), np.ones(5, dtype))
    same(s.full((), 2.5, dtype), np.full((), 2.5, dtype))
    same(s.eye(9, dtype=dtype, layout="wide"), np.eye(9, dtype=dtype))
    same(s.eye(14, 9, dtype=dtype, layout="grid"), np.eye(14, 9, dtype=dtype))
    same(s.diag(np.arange(11, dtype=dtype), layout="grid"), np.diag(np.arange(11, dtype=dtype)))


def test_full_takes_the_type_of_its_value(s):
    assert [s.full(2, v).dtype for v in (1, 1j, np.float32(1))] == ["f8", "c16", "f4"]


def test_random_depends_on_the_seed_and_the_position_alone(s, bulk, dtype):
    values = bulk.random((700, 300), seed=5, dtype=dtype).numpy()
    for layout in LAYOUTS:
        same(s.random((23, 17), seed=5, dtype=dtype, layout=layout), values[:23, :17])
    same(s.random(9, seed=5, dtype=dtype), values[:9, 0])
    assert (s.random(9, seed=5 + 2**32, dtype=dtype).numpy() != values[:9, 0]).all()
    assert (s.random(9).numpy() != s.random(9).numpy()).all()


@pytest.mark.parametrize(("law", "name"), [("normal", "norm"), ("uniform", "uniform")])
def test_random_follows_its_law(bulk, dtype, law, name):
    values = bulk.random((500, 400), seed=1, dtype=dtype, law=law).numpy()
    reals = values.view(values.real.dtype)
    assert scipy.stats.kstest(reals.ravel(), name).pvalue > 1e-3
    for a, b in [(reals[1:], reals[:-1]), (reals[:, 1:], reals[:, :-1])]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.01


@pytest.mark.parametrize("operate", OPERATORS)
def test_operators_broadcast(s, random, assert_close, operate):
    arrays = [random(shape, "complex64") for shape in SHAPES]
    handles = [s.upload(a, layout="grid") if a.ndim else s.full((), a[()]) for a in arrays]
    for a, x in zip(arrays, handles, strict=True):
        for b, y in zip(arrays, handles, strict=True):
            assert_close(operate(x, y), operate(a, b))
        assert_close(operate(x, arrays[2]), operate(a, arrays[2]))
        assert_close(operate(arrays[4], x), operate(arrays[4], a))


@pytest.mark.parametrize("operate", OPERATORS)
def test_numbers_give_the_types_of_numpy(s, random, assert_close, dtype, operate):
    a = random((5, 6), dtype)
    x = s.upload(a)
    for number in [3, 0.1, True, 2 - 1j, 2 + 0j, np.float32(3), np.float64(3)]:
        assert_close(operate(x, number), operate(a, number))
        assert_close(operate(number, x), operate(number, a))


@pytest.mark.parametrize("real", ["float32", "float64"])
def test_real_arithmetic_is_exactly_that_of_numpy(s, random, real):
    a, b = random((30, 30), real), random((30, 30), real)
    x, y = s.upload(a, layout="grid"), s.upload(b, layout="tall")
    for operate in OPERATORS:
        same(operate(x, 3), operate(a, 3))
        same(operate(0.1, x), operate(0.1, a))
        same(operate(x, y.T), operate(a, b.T))
    same(0 * s.upload([np.nan, np.inf, 1]), np.array([np.nan, np.nan, 0]))
    equal(np.signbit((-s.upload([0.0, -0.0])).numpy()), [True, False])


def test_combine_and_views(s, random, assert_close, dtype):
    a = random((13, 13), dtype)
    x = s.upload(a, layout="grid")
    assert_close(
        s.combine(x, x.H, alpha=2, beta=-3, gamma=0.5),
        2 * a - 3 * a.conj().T + np.eye(13, dtype=dtype) / 2,
    )
    assert_close(s.combine(x[2:], gamma=1j), a[2:] + 1j * np.eye(11, 13, dtype=dtype))
    assert_close(x.conj() * x[3] - x[:, 4], a.conj() * a[3] - a[:, 4])
    assert_close(+x[3] / -x[:, 4] + x[1, 2], a[3] / -a[:, 4] + a[1, 2])


def test_functions(s, random, assert_close, dtype):
    a = random((9, 14), dtype)
    x = s.upload(a, layout="grid")
    same(x.real, a.real)
    same(x.H.imag, a.conj().T.imag)
    assert_close(abs(x), abs(a), ulps=2)
    assert_close(x.exp(), np.exp(a), ulps=4)
    assert_close(x.logistic(), 1 / (1 + np.exp(-a)))
    if dtype.kind == "f":
        a, x = abs(a), x.abs()
    assert_close(x.sqrt(), np.sqrt(a), ulps=4)
    assert_close(x.log(), np.log(a), ulps=4)


@pytest.mark.parametrize("name", ["abs", "sqrt", "exp", "log"])
@pytest.mark.parametrize("kind", ["complex64", "complex128"])
def test_complex_functions_over_the_whole_range(s, name, kind):
    info = np.finfo(kind)
    sizes = [0, info.smallest_subnormal, info.tiny, 1e-9, 0.6, 0.8, 1, 4, np.log(info.max) + 0.2]
    parts = np.array([*sizes, info.max / 2, info.max, np.inf], info.dtype)
    parts = np.concatenate([parts, -parts])
    z = np.empty((len(parts), len(parts)), kind)
    z.real, z.imag = parts[:, None], parts
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(z.astype(np.clongdouble))
        for part in (np.real, np.imag):
            np.testing.assert_allclose(
                part(getattr(s.upload(z), name)().numpy()),
                part(expected).astype(info.dtype),
                rtol=4 * info.eps,
                atol=2 * info.smallest_subnormal,
            )


@pytest.mark.parametrize("kind", ["complex64", "complex128"])
def test_complex_division_does_not_overflow(s, kind):
    info = np.finfo(kind)
    for size in (info.max / 4, info.smallest_subnormal):
        a, b = np.array([[3 + 4j, 4 + 4j], [4 - 3j, 2 + 2j]], kind) * size
        np.testing.assert_allclose((s.upload(a) / b).numpy(), [1j, 2], atol=4 * info.eps)
    same(s.ones(1, kind) / complex(np.inf, 1), np.zeros(1, kind))
    assert np.isinf((s.ones(1, kind) / 0).numpy().real).all()


def test_logistic_does_not_overflow(s, dtype):
    a = np.array([-np.inf, -1e30, -1000, -80, 0, 80, 1000, np.inf, np.nan], dtype)
    np.testing.assert_allclose(
        s.upload(a).logistic().numpy(), scipy.special.expit(a.real), rtol=1e-6
    )


@pytest.mark.parametrize("k", [-(10**30), -14, -5, 0, 1, 9, 2**63])
def test_triangles_and_diagonals(s, random, k):
    a = random((14, 9))
    x, near = s.upload(a, layout="grid"), max(-99, min(k, 99))
    same(x.triu(k), np.triu(a, near))
    same(x.T.tril(k), np.tril(a.T, near))
    same(x.diagonal(k), a.diagonal(near))


def test_concatenate(s, random):
    a, b = random((9, 5), "float32"), random((5, 6))
    x = s.upload(a, layout="tall")
    same(s.concatenate([x, b.T, x[:0]]), np.concatenate([a, b.T]))
    same(s.concatenate([x.T, b], axis=-1, layout="grid"), np.concatenate([a.T, b], axis=1))
    same(s.concatenate([x[2], x[:, 1]]), np.concatenate([a[2], a[:, 1]]))


def test_concatenating_more_small_arrays_than_a_request_holds(bulk, random):
    parts = list(random((30, 25_000)))
    same(bulk.concatenate(parts), np.concatenate(parts))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("shape", [(14, 9), (9,), (1, 1), (0, 3), (3, 0), (0,)])
def test_reductions(s, random, dtype, shape):
    a = random(shape, dtype)
    x = s.upload(a, layout="grid")

    def check(handle, expected):
        np.testing.assert_allclose(
            handle.numpy(), expected, atol=200 * np.finfo(dtype).eps, strict=True
        )

    for axis in [None, *range(-1, a.ndim)]:
        for keepdims in (False, True):
            check(x.sum(axis, keepdims=keepdims), a.sum(axis, keepdims=keepdims))
            check(x.mean(axis, keepdims=keepdims), a.mean(axis, keepdims=keepdims))
        for order in (None, 1, np.inf):
            check(x.norm(order, axis), np.linalg.norm(a, order, axis))
        check(x.norm("max", axis), abs(a).max(axis, initial=0))
    check(s.vdot(x, a + 1), np.vdot(a, a + 1))
    if a.ndim == 2:
        check(x.H.trace(), a.conj().trace())


def test_vdot_flattens_rows_and_columns(s):
    assert complex(s.vdot([[1j, 2]], s.upload([3, 4]))) == 8 - 3j


@pytest.mark.parametrize("shape", [(300_001, 4), (4, 300_001), (1, 1_100_003), (1100, 1001)])
def test_large_and_thin_shapes_on_several_threads(start_pool, random, assert_close, shape):
    a = random(shape)
    with start_pool(ranks=1, threads=3) as pool:
        x = pool.upload(a)
        for axis in (None, 0, 1):
            assert_close(x - x.mean(axis, keepdims=True), a - a.mean(axis, keepdims=True))
            assert_close(x[:, 1:].norm(axis=axis), np.linalg.norm(a[:, 1:], axis=axis))
        same(x.T * pool.upload(a.T), a.T * a.T)
        same(x.triu(1), np.triu(a, 1))
        corner = pool.random(shape, seed=3)[-3:, -3:].numpy()
        same(pool.random((shape[0] + 1, shape[1]), seed=3)[:-1][-3:, -3:], corner)


def test_float32_is_summed_in_double_precision(bulk):
    x = bulk.full((3_000_000, 2), 1000.1, "float32")
    same(x.mean(axis=0), np.full(2, 1000.1, "float32"))
    assert float((x - x.mean()).norm()) == 0


def test_chains_keep_their_layout_and_move_nothing(bulk):
    x = bulk.random((600, 600), seed=0, layout="tall")
    before = bulk.status()
    y = (x - x.mean(axis=0)) / x.norm()
    for result in (y, (2 * y + x).exp(), y.triu(), 1 / y.T):
        report = result.report
        assert report.bytes_moved == 0
        assert result.layout in ("tall", "wide")
    assert (y + x).report.peak_workspace_bytes == 0
    assert bulk.status().bytes_downloaded == before.bytes_downloaded


def test_empty_matrices_of_any_extent_cost_nothing(s):
    x = s.zeros((2**48, 0), layout="tall")
    y = s.random((0, 2**48), layout="grid").T
    for result in (x + y, x.exp(), y.triu(), s.combine(x, gamma=1), s.concatenate([x, y], 1)):
        assert result.wait().shape == x.shape
    assert [float(r) for r in (x.sum(), x.norm(np.inf), y.trace(), s.vdot(x, y))] == [0] * 4
    assert y.sum(axis=0).wait().shape == y.diagonal().wait().shape == (0,)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda s, x: x + np.ones((400, 400)), ValueError, r"\(3, 4\) and \(400, 400\)"),
        (lambda s, x: np.ones(3) / x, ValueError, r"\(3,\) and \(3, 4\)"),
        (lambda s, x: x + None, TypeError, "NoneType"),
        (lambda s, x: x * "2", TypeError, "cannot go on the pool"),
        (lambda s, x: x.sum(2), ValueError, "axis 2"),
        (lambda s, x: x.sum(0.5), TypeError, "integer"),
        (lambda s, x: x.norm(2), ValueError, "'fro'"),
        (lambda s, x: x[0].trace(), ValueError, "2-D"),
        (lambda s, x: s.combine(x[0], gamma=1), ValueError, "diagonal"),
        (lambda s, x: s.vdot(x, x.T), ValueError, r"\(3, 4\) and \(4, 3\)"),
        (lambda s, x: s.concatenate([x, x.T]), ValueError, r"\(3, 4\).*\(4, 3\)"),
        (lambda s, x: s.concatenate([]), ValueError, "0 parts"),
        (lambda s, x: s.diag(x), ValueError, "vector"),
        (lambda s, x: s.zeros((2, -1)), ValueError, r"\(2, -1\)"),
        (lambda s, x: s.zeros(2, int), TypeError, "int64"),
        (lambda s, x: s.full(2, 1j, float), ValueError, "imaginary"),
        (lambda s, x: s.random(2, seed=-1), ValueError, "seed"),
        (lambda s, x: s.random(2, law="cauchy"), ValueError, "uniform"),
        (lambda s, x: s.eye(10**6), MemoryError, "needs"),
        (lambda s, x: s.zeros((2**40, 0)).sum(1), MemoryError, "needs"),
    ],
)
def test_refusals_cost_no_upload(s, call, error, words):
    x = s.ones((3, 4))
    before = s.status().bytes_uploaded
    with pytest.raises(error, match=words) as raised:
        call(s, x)
    assert isinstance(raised.value, tw.Error)
    assert s.status().bytes_uploaded == before
