"""Products: operands, vectors, types and the cases that have broken other libraries."""

import itertools

import numpy as np
import pytest

import tilewise as tw

LAYOUTS = ["grid", "tall", "wide", "replicated"]
OPS = {
    "n": (lambda x: x, lambda x: x),
    "t": (lambda x: x.T, lambda x: x.T),
    "h": (lambda x: x.H, lambda x: x.conj().T),
    "conj": (lambda x: x.conj(), lambda x: x.conj()),
}


@pytest.mark.parametrize(("op_a", "op_b"), list(itertools.product(OPS, OPS)))
def test_every_op(s, random, assert_close, dtype, op_a, op_b):
    (on_a, numpy_a), (on_b, numpy_b) = OPS[op_a], OPS[op_b]
    A, B, C = random((13, 7), dtype), random((7, 10), dtype), random((13, 10), dtype)
    # Each op is its own inverse.
    a, b = s.upload(numpy_a(A), layout="grid"), s.upload(numpy_b(B), layout="grid")
    product = s.multiply(on_a(a), on_b(b), alpha=2, beta=-0.5, c=C, layout="grid")
    assert_close(product, 2 * A @ B - 0.5 * C)


def test_every_layout(s, random, assert_close):
    A, B = random((13, 9)), random((9, 11))
    for of_a, of_b, of_c in itertools.product(LAYOUTS, repeat=3):
        a, b = s.upload(A, layout=of_a), s.upload(B, layout=of_b)
        c = s.multiply(a, b, layout=of_c)
        assert (a.layout, b.layout, c.layout) == (of_a, of_b, of_c)
        assert_close(c, A @ B)


@pytest.mark.parametrize(
    ("left", "right"), [((9, 6), (6,)), ((6,), (6, 9)), ((6,), (6,)), ((1,), (1, 5)), ((0,), (0,))]
)
def test_vectors_follow_matmul(s, random, assert_close, left, right):
    A, B = random(left, complex), random(right, complex)
    C = np.asarray(A @ B) * 1j
    a, b = s.upload(A, layout="grid"), s.upload(B, layout="grid")
    for product in a @ b, a @ B, A @ b, s.multiply(A, B):
        assert isinstance(product, tw.Matrix)
        assert_close(product, A @ B)
    assert_close(a.conj() @ b.conj(), A.conj() @ B.conj())
    for c in C, s.upload(C):
        assert_close(s.multiply(a, b, beta=2, c=c), A @ B + 2 * C)


def test_windows_as_operands(s, random, assert_close):
    A = random((17, 15), complex)
    a = s.upload(A, layout="grid")
    assert_close(a[3:12, 1:6] @ a.H[2:7, 5:], A[3:12, 1:6] @ A.conj().T[2:7, 5:])
    assert_close(a @ a[5], A @ A[5])
    assert_close(a[:, 2] @ a, A[:, 2] @ A)
    assert complex(a[3].H @ a[4]) == pytest.approx(np.vdot(A[3], A[4]))


def test_a_list_on_the_left_runs_on_the_pool(s, assert_close):
    assert_close([[1, 2]] @ s.upload([[3], [4]]), [[11.0]])


def test_large_arrays_are_uploaded_once_and_freed(bulk, random, assert_close, eventually):
    A = random((300, 300))
    before = bulk.status().bytes_uploaded
    product = bulk.multiply(A, A)
    assert_close(product, A @ A)
    assert bulk.status().bytes_uploaded - before == A.nbytes
    eventually(lambda: bulk.status().matrices == 1)


@pytest.mark.parametrize(
    "other", ["bool", "int8", "int64", "float16", "float32", "float64", "complex64", "complex128"]
)
def test_types_promote_as_in_numpy(s, random, assert_close, dtype, other):
    A, B = random((6, 5), dtype), np.arange(20).reshape(5, 4).astype(other)
    assert_close(s.upload(A, layout="grid") @ B, A @ B, ulps=1000)


def test_numbers_change_the_kind_but_not_the_precision(s, assert_close):
    a = s.upload(np.float32([[2]]))
    assert_close(s.multiply(a, a, alpha=np.float64(0.5)), np.float32([[2]]))
    assert_close(s.multiply(a, a, alpha=1j), np.complex64([[4j]]))


def test_a_large_operand_meets_a_wider_one(bulk):
    a = bulk.upload(np.broadcast_to(np.float32(1), (4097, 4096)))
    x = np.full(4096, 1 + 2.0**-30)
    np.testing.assert_array_equal((a @ x).numpy(), np.full(4097, x.sum()), strict=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"a": np.ones((300, 200)), "b": np.ones((199, 500))}, r"\(300, 200\) and \(199, 500\)"),
        ({"a": np.ones(3), "b": np.ones(4)}, "3 and 4"),
        ({"a": 2, "b": np.ones(4)}, "alpha"),
        ({"a": np.eye(2), "b": np.eye(2), "beta": 1}, "c is needed"),
        ({"a": np.eye(2), "b": np.eye(2), "c": np.eye(2)}, "without beta"),
        ({"a": np.eye(2), "b": np.ones(2), "beta": 1, "c": np.ones((2, 1))}, r"\(2, 1\).*\(2,\)"),
        ({"a": np.eye(2), "b": np.eye(2), "layout": "square"}, "grid, tall"),
    ],
)
def test_mistakes_are_raised_at_once_and_move_nothing(s, arguments, message):
    before = s.status().bytes_uploaded
    with pytest.raises(tw.InvalidArgumentError, match=message):
        s.multiply(**arguments)
    assert s.status().bytes_uploaded == before


def test_a_product_that_cannot_fit_is_refused(bulk):
    x = bulk.upload(np.ones(1_000_000))
    with pytest.raises(tw.OutOfMemoryError):
        x[:, None] @ x[None]
    assert float(x @ x) == 1e6


def test_report_and_plan(s, random):
    a = s.upload(random((12, 8)), layout="grid")
    plan = s.plan(s.multiply, a, a.T, layout="grid")
    assert (plan.operation, plan.flops) == ("multiply", 2 * 12 * 12 * 8)
    assert (plan.outputs[0].rows, plan.outputs[0].cols) == (12, 12)
    product = s.multiply(a, a.T, layout="grid")
    assert product.wait() is product
    assert product.report.algorithm == plan.algorithm
    assert product.report.seconds > 0
    assert a.report is None


def test_beta_zero_never_reads_c(s, random, assert_close, dtype):
    A = random((9, 9), dtype)
    a, c = s.upload(A, layout="grid"), s.upload(np.full_like(A, np.nan), layout="grid")
    assert_close(s.multiply(a, a, alpha=3, beta=0, c=c, layout="grid"), 3 * A @ A)


def test_alpha_zero_never_reads_a(s, random, assert_close, dtype):
    C = random((9, 9), dtype)
    a, c = s.upload(np.full_like(C, np.nan), layout="grid"), s.upload(C, layout="grid")
    assert_close(s.multiply(a, a, alpha=0, beta=2, c=c, layout="grid"), 2 * C)


def test_empty_inner_size(s, random, assert_close):
    a, b = s.upload(np.ones((3, 0)), layout="grid"), s.upload(np.ones((0, 3)), layout="grid")
    C = random((3, 3))
    assert_close(s.multiply(a, b, beta=2, c=C, layout="grid"), 2 * C)
    assert_close(s.multiply(a, b, layout="grid"), np.zeros((3, 3)))


def test_an_empty_product_can_be_saved(s, tmp_path):
    s.save(s.upload(np.ones((0, 5)), layout="grid") @ np.ones((5, 4)), tmp_path / "c.npy")
    assert np.load(tmp_path / "c.npy").shape == (0, 4)


def test_ranks_that_own_nothing_join_in(each_grid):
    a, b = each_grid.upload([[2]], layout="grid"), each_grid.upload([[3]], layout="grid")
    assert each_grid.multiply(a, b, layout="grid").numpy().tolist() == [[6]]


def test_sizes_beside_a_multiple_of_the_block(each_grid, random, assert_close):
    for m, n, k in itertools.product([11, 13], repeat=3):
        A, B = random((m, k)), random((k, n))
        a, b = each_grid.upload(A, layout="grid"), each_grid.upload(B, layout="grid")
        assert_close(each_grid.multiply(a, b, layout="grid"), A @ B)


def test_transpose_and_adjoint_differ(s):
    a = s.upload([[1j]], layout="grid")
    assert (complex(a.T @ a), complex(a.H @ a)) == (-1, 1)


def test_one_matrix_as_every_operand(s, random, assert_close):
    A = random((11, 11))
    a = s.upload(A, layout="grid")
    assert_close(s.multiply(a, a, beta=1, c=a, layout="grid"), A @ A + A)
    assert_close(a, A, ulps=0)


def test_float32_keeps_its_precision(bulk):
    A = np.zeros((1024, 1024), np.float32)
    A[500, 600] = 1024.5
    assert float(bulk.multiply(A, np.eye(1024, dtype=np.float32))[500, 600]) == 1024.5


def test_no_trace_of_an_earlier_workspace(s, random, assert_close):
    nan = s.upload(np.full((120, 120), np.nan), layout="grid")
    assert np.isnan(s.multiply(nan, nan.T, layout="grid").numpy()).all()
    del nan
    A = random((7, 5))
    a = s.upload(A, layout="grid")
    assert_close(s.multiply(a, a.T, layout="grid"), A @ A.T)
