"""Naming and deleting never touch another matrix, and a handle keeps the version that it found."""

import concurrent.futures
import copy
import threading

import numpy as np
import pytest

import tilewise as tw

X = np.arange(6.0).reshape(2, 3)
COPIES = {
    "astype": lambda m: m.astype("float64"),
    "method": lambda m: m.copy(),
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "plus": lambda m: +m,
}
VIEWS = {
    "astype": lambda m: m.astype("float64", copy=False),
    "slice": lambda m: m[:],
    "ellipsis": lambda m: m[...],
    "real": lambda m: m.real,
    "conj": lambda m: m.conj(),
    "transposes": lambda m: m.T.T,
    "adjoints": lambda m: m.H.H,
}


@pytest.fixture
def other(s):
    with tw.connect(s.address) as session:
        yield session


@pytest.mark.parametrize("name", ["data", None])
def test_naming_a_derived_handle_spares_its_source(s, eventually, name):
    source = s.upload(X, name)
    for index, derive in enumerate([*COPIES.values(), *VIEWS.values()]):
        derived = derive(source)
        assert derived.name is None
        assert derived.persist(f"tmp{index}", ttl=0.05).name == f"tmp{index}"
    eventually(lambda: list(s.matrices()) == ([name] if name else []))
    assert source.name == name
    np.testing.assert_array_equal(source.numpy(), X)


@pytest.mark.parametrize("derive", COPIES.values(), ids=COPIES)
def test_a_copy_and_its_source_are_deleted_apart(s, derive):
    source = s.upload(X, "data", layout="grid")
    first, second = derive(source), derive(source)
    s.delete(first)
    np.testing.assert_array_equal(s.matrix("data").numpy(), X)
    s.delete(source)
    np.testing.assert_array_equal(second.numpy(), X)
    assert second.layout == "grid"


@pytest.mark.parametrize("derive", VIEWS.values(), ids=VIEWS)
def test_a_view_costs_no_copy_and_cannot_be_deleted(s, derive):
    source = s.upload(X, "data")
    view = derive(source)
    assert view._node.stored is source._node.stored
    with pytest.raises(tw.InvalidArgumentError, match="view"):
        s.delete(view)
    np.testing.assert_array_equal(s.matrix("data").numpy(), X)


def test_the_parts_of_a_householder_are_not_its_arguments(s):
    f = s.qr(X.T)
    with pytest.raises(tw.InvalidArgumentError, match="view"):
        s.delete(s.householder(f.reflectors, f.tau).tau)


def test_a_history_is_not_copied(s):
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(s.lbfgs(3))


@pytest.mark.parametrize("shape", [(), (3,), (1, 3)])
def test_a_second_name_goes_to_a_copy(s, eventually, shape):
    w = s.ones(shape)
    assert w.persist("best") is w
    latest = w.persist("latest")
    (w + 1).persist("latest")
    assert (w.name, latest.name, latest.shape) == ("best", "latest", shape)
    for handle, value in (s.matrix("best"), 1), (latest, 1), (s.matrix("latest"), 2):
        assert set(handle.numpy().flat) == {value}
    del latest
    eventually(lambda: s.status().matrices == 2)


@pytest.mark.parametrize("find", [lambda s: s.matrix("x"), lambda s: s.matrices()["x"]])
def test_a_found_matrix_lasts_until_its_last_handle_goes(s, other, eventually, find):
    other.upload([1], "x")
    view, second = find(s)[:], find(s)
    other.upload([2], "x")
    del second
    assert s.status().matrices == 2
    assert (float(view), float(view + view), float(s.matrix("x"))) == (1, 2, 2)
    del view
    eventually(lambda: other.status().matrices == 1)


def test_a_found_history_lasts_until_its_handle_goes(s, other, eventually):
    other.lbfgs(2, name="h").push([1, 0], [2, 0])
    history = s.open_lbfgs("h")
    assert s.matrices() == {}
    other.lbfgs(2, name="h")
    other.status()
    assert (history.pairs, s.open_lbfgs("h").pairs) == (1, 0)
    del history
    eventually(lambda: other.status().matrices == 1)
    s.delete("h")


def test_a_reader_beside_a_busy_writer_gets_whole_versions(s, other):
    other.upload(np.zeros((8, 8)), "x", layout="grid")
    done = threading.Event()

    def write():
        version = 0
        while not done.is_set():
            version += 1
            other.upload(np.full((8, 8), version), "x", layout="grid")

    seen = set()
    with concurrent.futures.ThreadPoolExecutor(1) as threads:
        writer = threads.submit(write)
        try:
            while len(seen) < 20 and not writer.done():
                x = s.matrix("x")
                (version,) = set(x.numpy().flat)
                assert float(x.sum()) == 64 * version
                seen.add(version)
        finally:
            done.set()
        writer.result()


def test_deleting_through_a_stale_handle_spares_what_others_have(s, other):
    theirs = other.upload([1], "x")
    stale, staler = s.matrix("x"), s.matrix("x")
    other.upload([2], "x")
    s.delete(stale)
    theirs.persist("backup")
    s.delete(staler)
    assert {name: float(m) for name, m in s.matrices().items()} == {"x": 2, "backup": 1}
    s.delete(s.matrix("x"))
    assert list(s.matrices()) == ["backup"]


def test_rename_moves_a_name_and_leaves_recorded_work_its_operands(s):
    s.upload(X, "draft")
    doubled = 2 * s.upload(-X, "final")
    s.rename("draft", "final")
    assert list(s.matrices()) == ["final"]
    np.testing.assert_array_equal(s.matrix("final").numpy(), X)
    np.testing.assert_array_equal(doubled.numpy(), -2 * X)
    with pytest.raises(tw.NotFoundError, match="draft"):
        s.rename("draft", "final")
