"""What random calls do not show: printing, downloads, refusals, writes and the namespace."""

import concurrent.futures
import gc
import inspect
import io
import runpy
import weakref
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tilewise as tw
from tilewise import array_api

A = np.arange(99.0).reshape(11, 9)


@pytest.fixture
def a(s):
    return s.upload(A, layout="grid")


def downloaded_by(s, work):
    before = s.status().bytes_downloaded
    work()
    return s.status().bytes_downloaded - before


def test_the_docs_list_what_is_supported():
    tool = runpy.run_path(Path(__file__).parents[2] / "tools" / "supported.py")
    assert tool["PAGE"].read_text() == tool["page"](), "run tools/supported.py"


def test_names_and_signatures_are_those_of_the_standard(a):
    strict = pytest.importorskip("array_api_strict")
    xp = a.__array_namespace__()

    def parameters(function):
        found = inspect.signature(function).parameters.values()
        # It has a marker of its own for a default of None.
        return [(p.name, p.kind, None if "Undef" in repr(p.default) else p.default) for p in found]

    absent = {
        name for name in strict.__all__ if not hasattr(xp, name) and "flags" not in name.lower()
    }
    integers = {"int8", "int16", "uint8", "uint16", "uint32", "uint64"}
    assert absent == {"fft", "Device", "__version__", *integers}
    assert xp.__array_api_version__ == strict.__array_api_version__
    pairs = [(strict, xp), (strict, array_api), (strict.asarray(1), a)]
    for theirs, ours in *pairs, (strict.__array_namespace_info__(), xp.__array_namespace_info__()):
        for name in dir(theirs):
            function = getattr(theirs, name) if name not in ("T", "mT") else None
            public = not name.startswith("_") or name in ("__dlpack__", "__array_namespace__")
            if public and inspect.isroutine(function) and "flags" not in name:
                assert parameters(getattr(ours, name)) == parameters(function), name
    special = {name for name in vars(type(strict.asarray(1))) if name.startswith("__")}
    assert special - set(dir(a)) <= {"__annotations__", "__buffer__"}


def test_a_namespace_makes_arrays_in_its_own_session(s, a):
    xp = a.__array_namespace__()
    assert xp is a[0].__array_namespace__(api_version="2023.12")
    with tw.connect(s.address) as other:
        theirs = other.zeros(1).__array_namespace__()
        assert xp.ones(2).device == a.device != theirs.ones(2).device
        assert theirs.ones(2, device=s).device == array_api.ones(2, device=a.device).device
        with pytest.raises(ValueError, match="another session"):
            theirs.asarray(a)
    assert xp.asarray(a) is a.to_device(s)
    for call in lambda: xp.ones(2, device="cpu"), lambda: a.__array_namespace__(api_version="1"):
        with pytest.raises(tw.InvalidArgumentError):
            call()
    with pytest.raises(TypeError, match="device=session"):
        array_api.ones(2)


def test_a_namespace_does_not_keep_its_session(s):
    other = tw.connect(s.address)
    xp, graph = other.zeros(1).__array_namespace__(), weakref.ref(other._graph)
    other.close()
    del other
    gc.collect()
    assert graph() is None
    with pytest.raises(tw.PreconditionError):
        xp.ones(1)


def test_inspection(a):
    xp = a.__array_namespace__()
    info = xp.__array_namespace_info__()
    assert info.devices() == (info.default_device(),) == (a.device,)
    assert info.capabilities()["max dimensions"] == 2
    assert info.dtypes(kind=("bool", "integral")) == {"bool": xp.bool, "int64": xp.int64}
    assert info.default_dtypes()["real floating"] == xp.zeros(1).dtype
    assert xp.finfo(xp.complex64)[:2] == (32, 2.0**-23)
    assert xp.iinfo(xp.arange(2)).max == 2**63 - 1
    assert (xp.isdtype(a.dtype, "numeric"), xp.isdtype(a.dtype, "integral")) == (True, False)
    assert xp.broadcast_shapes((3, 1), (4,)) == (3, 4)


def test_integers_arrive_exactly(a):
    xp = a.__array_namespace__()
    for values in np.array([2**62 + 1, -3]), np.arange(70_000, dtype="i4"), A > 5:
        for make in xp.asarray, xp.from_dlpack:
            assert make(values).dtype.kind == values.dtype.kind
            assert_array_equal(np.from_dlpack(make(values), device="cpu"), values)
    with pytest.raises(TypeError, match="does not fit"):
        xp.asarray(np.array([2**63], "u8"))
    with pytest.raises(BufferError, match="cpu"):
        np.from_dlpack(a)


@pytest.mark.parametrize("bits", [3, 27, 40, 63])
def test_products_of_integers_are_exact(a, bits):
    X, Y = np.random.default_rng(bits).integers(-(2**bits), 2**bits, (2, 13, 13))
    x = np.asarray(X, like=a)
    assert_array_equal((x @ Y).numpy(), X @ Y, strict=True)
    assert_array_equal((Y[0] @ x).numpy(), Y[0] @ X, strict=True)


def test_the_standard_sorts_nan_as_the_largest(s):
    x = s.upload([1, np.nan, 3, 1])
    assert array_api.argsort(x, descending=True).tolist() == [1, 2, 0, 3]
    assert_array_equal(array_api.sort(x, descending=True).numpy(), [np.nan, 3, 1, 1])


def test_repr_shows_the_corners_and_moves_nothing_else(s):
    small = s.upload(np.ones((2, 2), "f4"), name="a", layout="tall")
    head = f"<tilewise.Matrix 'a': shape (2, 2), float32, tall layout, on {s.address}>"
    assert repr(small) == f"{head}\n[[1., 1.],\n [1., 1.]]"
    assert "view of 'a': shape (2,)" in repr(small[0])
    X = np.arange(300.0 * 200).reshape(300, 200)
    x = s.upload(X, layout="grid")
    for view in lambda x: x, lambda x: x[::-1, :5], lambda x: x.T[:7], np.ravel, lambda x: x[:0]:
        assert str(view(x)) == f"{view(x)}" == str(view(X))
    assert downloaded_by(s, lambda: repr(x)) == 7 * 7 * 8


def test_repr_of_what_has_failed_says_why(s):
    failed = s.cholesky(-np.eye(2))
    assert "positive definite" in repr(failed)
    assert "positive definite" in repr(failed.sum())
    with pytest.raises(tw.InvalidArgumentError):
        str(failed)


def test_a_single_number_prints_and_counts_as_one(a):
    total, place = a.sum(), a[:, 0].argmax()
    assert (str(total), repr(total), f"{total:8.2f}", f"{place:03d}") == (
        "4851.0",
        "4851.0",
        " 4851.00",
        "010",
    )
    assert (round(total), float(round(total / 7, 1)), a.item(12), a.item(2, 1)) == (
        4851,
        693,
        12,
        19,
    )
    assert (list(range(12))[place], a[:place].shape, bool(~(total > 0))) == (10, (10, 9), False)
    assert_array_equal(np.geomspace(a[0, 1], a[0, 4], 3), [1, 2, 4])
    for wrong in lambda: f"{a:.2f}", lambda: range(total), lambda: iter(total):
        with pytest.raises(TypeError):
            wrong()


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (np.fft.fft, "numpy.fft.fft"),
        (np.spacing, "spacing"),
        (np.divide.reduce, "divide.reduce"),
        (lambda a: np.add.reduceat(a, [0]), "add.reduceat"),
        (lambda a: np.add(a, a, signature="dd->d"), "signature"),
        (lambda a: np.array_str(a, precision=2), "precision"),
        (lambda a: a[None], "3-D"),
        (lambda a: a.reshape(11, 3, 3), "3-D"),
        (lambda a: np.stack([a, a]), "3-D"),
        (lambda a: a + np.ones((2, 11, 9)), "3-D"),
        (lambda a: a[np.ones((2, 2), int)], "3-D"),
        (lambda a: a.astype("float16"), "float16"),
        (lambda a: np.zeros_like(a, "uint8"), "uint8"),
    ],
)
def test_what_is_not_supported_says_so_and_downloads_nothing(s, a, call, name):
    def refused():
        with pytest.raises(TypeError, match=rf"{name}.*np\.asarray"):
            call(a)

    assert downloaded_by(s, refused) == 0


def test_a_list_of_handles_stays_on_the_pool(s, a):
    results = []
    assert downloaded_by(s, lambda: results.append((a[0] + [a[1], a[2]]).wait())) == 0
    assert_array_equal(results[0].numpy(), A[0] + A[1:3])
    many = np.stack([a[0, 1]] * 1001)
    assert (many.shape, float(many.sum())) == ((1001,), 1001)


def test_the_ways_to_ask_for_the_elements(a):
    file = io.BytesIO()
    np.savez(file, x=a, total=a.sum())
    file.seek(0)
    assert_array_equal(np.load(file)["x"], A)
    W = alias = np.ones_like(A)
    W -= a
    assert W is alias
    assert_array_equal(W, 1 - A)
    np.copyto(W, a, where=a > 50)
    assert_array_equal(W, np.where(A > 50, A, 1 - A))


def test_a_write_never_changes_a_named_matrix_or_an_earlier_result(s):
    w = s.upload(A, "w")
    doubled, corner, copy = 2 * w, w[0, 1], np.copy(w)
    w[0] = -1
    w += 1
    assert (w.name, float(w[0, 1]), float(corner)) == (None, 0, 1)
    for handle in s.matrix("w"), doubled / 2, copy:
        assert_array_equal(handle.numpy(), A)


def test_flags_are_those_of_numpy(a):
    for view in np.copy, np.transpose, np.diagonal, lambda x: x[1], lambda x: x[:, 1:]:
        for name in "C_CONTIGUOUS", "FORTRAN", "OWNDATA", "WRITEABLE", "CARRAY":
            assert view(a).flags[name] == view(A).flags[name]


def test_swaps_and_scalars_behave_as_in_numpy(s):
    v = s.upload([1.0, 2, 3])
    v[0], v[2] = v[2], v[0]
    total = before = v.sum()
    total += 1j
    zero = alias = np.zeros_like(before)
    zero += 1
    assert (v.tolist(), complex(total), float(before), float(alias)) == ([3, 2, 1], 6 + 1j, 6, 1)


def test_a_refused_write_leaves_the_matrix(a):
    positions = np.asarray([0, 11], like=a)
    for key, values, error in [
        (positions, 0, IndexError),
        (a[0] > 3, 0, IndexError),
        (0, np.ones(3), ValueError),
        (a > 3, np.ones(3), ValueError),
        (0, 1j, TypeError),
    ]:
        with pytest.raises(error):
            a[key] = values
    for view in a.diagonal(), np.broadcast_to(a[0], (2, 9)), a.imag:
        with pytest.raises(ValueError, match="read-only"):
            view[0] += 1
    assert_array_equal(a.numpy(), A)


def test_a_copy_that_was_put_off_outlives_its_source(s, a):
    first, second = np.copy(a), array_api.asarray(a, copy=True)
    assert first._node.stored is a._node.stored
    s.delete(a)
    assert second.persist("second") is second
    s.delete("second")
    assert_array_equal(first.numpy(), A)


def test_a_diagonal_and_the_parts_outlive_their_source(s):
    z = s.upload(A + 1j)
    diagonal, real, imag = z.diagonal(), z.real, z.imag
    s.delete(z)
    assert (complex(diagonal.sum()), float(real.sum()), float(imag.sum())) == (360 + 9j, 4851, 99)


def test_a_strided_view_is_copied_once_for_each_write(s, a):
    view = a[::2]
    assert view._node.stored is view.T._node.stored is a[::2]._node.stored
    a[2] = 0
    assert float(view[1].sum()) == float(view.sum(1)[1]) == 0


def test_writes_and_views_leave_no_matrices_behind(s, a, eventually):
    row, history = a[1], []
    for _ in range(3):
        row += a.ravel()[:90:10] + a[::2].sum()
        history.append(row[0])
    assert all(number._node.stored.size == 1 for number in history)
    row.wait()
    eventually(lambda: s.status().matrices == 1 + len(history))


def test_threads_lose_no_writes(s):
    counts = s.zeros((4, 3))

    def count(row):
        for _ in range(50):
            counts[row] += 1

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        list(threads.map(count, range(4)))
    assert_array_equal(counts.numpy(), np.full((4, 3), 50))


def test_a_plan_changes_no_handle(s, a):
    view = a[::2]
    s.plan(np.add, view, 1, out=view)
    assert_array_equal(view.numpy(), A[::2])


def test_a_factorization_unpacks_and_stays_as_it_was(s, random, assert_close):
    X = random((9, 4))
    f = s.qr(X)
    q, r = f
    assert_close(q @ r, X)
    r *= 0
    assert_close(q @ f.r, X)


def test_lu_factors_stay_those_of_the_matrix_that_was_factored(s, random):
    X = random((6, 6))
    x = s.upload(X)
    f = s.lu(x)
    for part in x, f.a, f.factors:
        part *= 2
    assert_array_equal(f.a.numpy(), X)
    np.testing.assert_allclose(s.solve(f, X).numpy(), np.eye(6), atol=1e-12)
