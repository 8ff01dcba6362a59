"""Other libraries' tables and arrays. tests/integrations has PyTorch and JAX."""

import decimal
import subprocess
import sys
import threading

import dask
import dask.array as da
import h5py
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import zarr

import tilewise as tw
from tilewise.formats import frames, sliced

COLUMNS = {"x": [1.5, 2.5, 3.5], "n": [1, None, 3], "name": list("abc"), "ok": [True, False, True]}
TABLES = {
    "pandas": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas on Arrow": lambda columns: pd.DataFrame(columns).convert_dtypes(
        dtype_backend="pyarrow"
    ),
    "Polars": pl.DataFrame,
    "Arrow": pa.table,
    "Arrow batch": pa.record_batch,
}


def check(handle, expected):
    np.testing.assert_array_equal(handle.numpy(), expected, strict=True)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(sliced, "SLAB_BYTES", 32)
    monkeypatch.setattr(frames, "_COLUMN_PART", (2, 1))


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_tables(s, make):
    table = make(COLUMNS)
    with pytest.raises(tw.ElementTypeError, match=r"column 'name' .*exclude=\['name'\]"):
        s.upload(table, missing="nan")
    with pytest.raises(tw.InvalidArgumentError, match=r"row 2, column 'n'.*missing='nan'"):
        s.upload(table, exclude="name")
    with pytest.raises(tw.InvalidArgumentError, match="no column named 'y'"):
        s.upload(table, columns="y")
    expected = np.array([[1.5, 1, 1], [2.5, np.nan, 0], [3.5, 3, 1]])
    check(s.upload(table, exclude=["name"], missing="nan"), expected)
    check(s.upload(table, columns=["ok", 0], dtype="float32"), expected[:, [2, 0]].astype("f4"))
    check(s.upload(table["n"], missing="nan"), expected[:, 1])


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_tables_as_operands(s, make):
    table, eye = make(COLUMNS), s.eye(3)
    check(eye @ make({"x": COLUMNS["x"], "ok": COLUMNS["ok"]}), [[1.5, 1], [2.5, 0], [3.5, 1]])
    check(eye[table["ok"]], np.eye(3)[[0, 2]])
    with pytest.raises(tw.InvalidArgumentError, match="the value is missing"):
        eye @ table["n"]


def test_pandas_with_numpys_types(s, random, dtype):
    A = random((9, 4), dtype)
    A[1, 2] = np.nan
    check(s.upload(pd.DataFrame(A, index=list("abcdefghi"))), A)
    check(s.upload(pd.DataFrame(A), columns=[3, 1]), A[:, [3, 1]])
    with pytest.raises(tw.InvalidArgumentError, match="label or a position"):
        s.upload(pd.DataFrame(A).iloc[:, 1:], columns=[1])


def test_pandas_other_types(s):
    kinds = {"c": pd.Categorical([5, None]), "s": pd.arrays.SparseArray([np.nan, 2])}
    check(s.upload(pd.DataFrame(kinds), missing="nan"), [[5, np.nan], [np.nan, 2]])
    check(s.upload(pd.DataFrame(index=range(2))), np.ones((2, 0)))
    with pytest.raises(tw.ElementTypeError, match="holds datetime64"):
        s.upload(pd.Series(pd.to_datetime(["2020-01-01"])))


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_lists_and_decimals(s, make):
    table = make({"e": [[1, 2], None], "d": [decimal.Decimal("0.1"), decimal.Decimal("7.3")]})
    check(s.upload(table, missing="nan"), [[1, 2, 0.1], [np.nan, np.nan, 7.3]])
    check(s.upload(make({"e": [[1], [2]]})["e"]), [[1.0], [2.0]])
    with pytest.raises(tw.InvalidArgumentError, match="values"):
        s.upload(make({"e": [[1, 2], [3]]}))


def test_an_arrow_table_loses_its_pandas_index(s):
    check(s.upload(pa.table(pd.DataFrame({"x": [1.0, 2]}, index=[7, 3]))), [[1.0], [2.0]])


def test_types(s):
    check(s.upload([1, 2], dtype="complex64"), np.complex64([1, 2]))
    check(s.upload(2, dtype="float32"), np.float32(2))
    narrow = np.array([1.5, -3], ml_dtypes.bfloat16)
    check(s.upload(narrow) + narrow, np.float32([3, -6]))
    for value, cause in ([1j], "complex"), ([1e300], "too large for float32"):
        with pytest.raises(tw.InvalidArgumentError, match=cause):
            s.upload(value, dtype="float32")


@pytest.mark.parametrize("shape", [(11, 7), (11,)])
def test_arrays_on_disk_are_never_whole(s, random, tmp_path, monkeypatch, shape):
    A, chunks = random(shape), (4, 3)[: len(shape)]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for array in (
            file.create_dataset("a", data=A, chunks=chunks),
            zarr.create_array({}, data=A, chunks=chunks),
            da.from_array(A, chunks=chunks),
        ):
            check(s.eye(11) @ array, A)
            monkeypatch.setattr(type(array), "__array__", None)
            check(s.upload(array), A)


@pytest.mark.parametrize("scheduler", ["threads", "sync", lambda *a, **k: dask.get(*a, **k)])
def test_dask_computes_each_chunk_once(s, random, scheduler):
    A, calls = random((12, 6)).round(), []
    x = da.from_array(A, ((5, 0, 7), (2, 4)))
    x = x.map_blocks(lambda chunk: calls.append(1) or chunk, meta=A[:0, :0])
    with dask.config.set(scheduler=scheduler):
        check(s.upload(x - x.sum()), A - A.sum())
    assert len(calls) == 6


def test_a_failed_dask_upload_stops_and_leaves_nothing(s, eventually):
    calls, threads = [], set(threading.enumerate())
    x = da.full((400, 2), 1e300, chunks=(1, 2))
    x = x.map_blocks(lambda chunk: calls.append(1) or chunk, meta=np.ones((0, 0)))
    with pytest.raises(tw.InvalidArgumentError, match="too large"):
        s.upload(x, "x", dtype="float32")
    eventually(lambda: all(t.name != "tilewise-dask" for t in set(threading.enumerate()) - threads))
    assert len(calls) < 400
    with pytest.raises(ZeroDivisionError):
        s.upload(x.map_blocks(lambda _: 1 / 0, meta=np.ones((0, 0))), "x")
    with pytest.raises(tw.ElementTypeError, match="masked"):
        s.upload(da.ma.masked_less(da.ones(3), 2), "x")
    with pytest.raises(tw.InvalidArgumentError, match="compute_chunk_sizes"):
        s.upload(x[x[:, 0] > 0], "x")
    assert s.matrices() == {}


def test_no_library_is_imported(s):
    program = """if True:
        import sys, tilewise
        sys.modules["pyarrow"] = None
        s = tilewise.connect(sys.argv[1])
        s.upload(range(3)) + (1, 2, 3)
        others = {"pandas", "polars", "torch", "jax", "h5py", "zarr", "dask", "scipy", "ml_dtypes"}
        assert not others & set(sys.modules)
        import pandas, polars
        for library in pandas, polars:
            assert s.upload(library.DataFrame({"a": [1], "b": [True]})).tolist() == [[1, 1]]
    """
    subprocess.run([sys.executable, "-c", program, s.address], check=True)
