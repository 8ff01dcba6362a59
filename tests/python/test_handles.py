"""Views, conversions and names."""

import pickle

import numpy as np
import pytest

import tilewise as tw

KEYS = [
    np.s_[2:9, 3:],
    np.s_[-4:],
    np.s_[:100, :-1],
    np.s_[5:2],
    np.s_[3],
    np.s_[:, -2],
    np.s_[np.int64(4), 1:6],
    np.s_[2, 3],
    np.s_[..., 1],
    np.s_[...],
    np.s_[None, 2],
    np.s_[2, :, None],
    np.s_[None, :, 2],
    np.s_[2, 3, None],
]


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_indexing_agrees_with_numpy(s, random, assert_close, key):
    A = random((11, 9), complex)
    a = s.upload(A, layout="grid")
    for handle, array in (a, A), (a.T, A.T), (a.H, A.conj().T), (a.H.T[1:, 2:], A.conj()[1:, 2:]):
        assert_close(handle[key], array[key], ulps=0)
        assert_close(handle[key].T, array[key].T, ulps=0)


@pytest.mark.parametrize(
    "key",
    [np.s_[0.5:], 3, -4, (0, 0, 0), [0, 3], [0.0], "a", True, 1.0, None, (..., ...)],
    ids=str,
)
def test_other_indices_are_refused(s, key):
    with pytest.raises(tw.IndexingError):
        s.upload(np.eye(3))[key]


def test_array_protocols(s):
    A = np.arange(6.0).reshape(2, 3)
    a = s.upload(A)
    assert (len(a), a.ndim, a.size, a.nbytes) == (2, 2, 6, 48)
    assert np.asarray(a, np.float32).dtype == np.float32
    assert [np.array(row).tolist() for row in a] == A.tolist()
    assert (float(a[1, 2]), bool(a[0, 0])) == (5, False)
    with pytest.raises(ValueError, match="not a single number"):
        bool(a)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(a, copy=False)
    with pytest.raises(TypeError, match="persist"):
        pickle.dumps(a)


def test_astype(s, random, assert_close, dtype):
    A = random((9, 6), np.float32)
    a = s.upload(A, layout="grid")
    assert_close(a.T[1:].astype(dtype), A.T[1:].astype(dtype), ulps=0)
    assert_close(a[2].astype(dtype), A[2].astype(dtype), ulps=0)


@pytest.mark.parametrize(("value", "target"), [(1.0, "int32"), (1j, float)])
def test_astype_refuses_what_the_pool_cannot_do(s, value, target):
    with pytest.raises(tw.ElementTypeError):
        s.upload([value]).astype(target)


@pytest.mark.parametrize(
    "out",
    [np.empty((9, 7), order="F"), np.empty((18, 7))[::-2], np.empty((9, 7), ">c16")],
    ids=["fortran", "strided", "wider"],
)
def test_download_into_an_array(s, random, out):
    A = random((9, 7))
    assert s.upload(A, layout="grid").numpy(out=out) is out
    np.testing.assert_array_equal(out, A)


@pytest.mark.parametrize(
    "out", [np.empty((3, 2)), np.empty((2, 2), "f4"), np.broadcast_to(0.0, (2, 2)), [[0, 0]] * 2]
)
def test_an_unfit_output_is_refused(s, out):
    with pytest.raises(tw.Error, match="out "):
        s.upload(np.eye(2)).numpy(out=out)


def test_names_outlive_the_session(s, random, assert_close):
    A = random((6, 6), complex)
    with tw.connect(s.address) as other:
        a = other.upload(A, name="a", layout="grid")
        (a @ a @ A[0]).persist("product")
        assert a.H[1:].persist("view").name == "view"
        a[2].persist("row")
    expected = {"a": A, "product": A @ A @ A[0], "view": A.conj().T[1:], "row": A[2]}
    assert s.matrices().keys() == expected.keys()
    for name, array in expected.items():
        assert_close(s.matrix(name), array)


def test_a_name_moves_to_the_newer_matrix(s):
    older = s.upload([1], name="x")
    assert float(s.matrix("x")) == 1
    s.upload([2], name="x")
    assert (float(older), float(s.matrix("x"))) == (1, 2)


def test_delete(s):
    named, unnamed = s.upload([1], name="x"), s.upload([[1, 2]])
    with pytest.raises(tw.InvalidArgumentError, match="view"):
        s.delete(unnamed[:, :1])
    s.delete("x")
    s.delete(unnamed)
    for use in named.numpy, unnamed.numpy, lambda: s.matrix("x"), lambda: s.delete("x"):
        with pytest.raises(tw.NotFoundError):
            use()


def test_time_to_live(s, eventually):
    s.upload([1], name="brief", ttl=0.1)
    s.upload([1]).persist("also brief", ttl=0.1)
    s.upload([1], name="long", ttl=3600)
    eventually(lambda: list(s.matrices()) == ["long"])
    for options in {"ttl": 1}, {"name": "x", "ttl": -1}, {"name": ""}:
        with pytest.raises(tw.InvalidArgumentError):
            s.upload([1], **options)


def test_a_handle_stays_in_its_session(s):
    with tw.connect(s.address) as other, pytest.raises(tw.Error, match="another session"):
        s.upload([1]) @ other.upload([1])
