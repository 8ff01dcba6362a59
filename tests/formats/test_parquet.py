import json
from decimal import Decimal

import numpy as np
import pytest

import tilewise as tw

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet", exc_type=ImportError)
pytestmark = pytest.mark.parametrize("formats", ["python"], indirect=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("shape", [(0, 4), (3, 1), (5, 70), (300_000, 2)])
def test_round_trip(formats, tmp_path, assert_same_bits, shape, dtype):
    array = np.random.default_rng(7).standard_normal(shape, dtype)
    array[:1, 0] = np.nan
    formats.write(array, tmp_path / "a.parquet")
    assert_same_bits(formats.read(tmp_path / "a.parquet")[0], array)


def test_a_data_frame_loses_its_index(formats, tmp_path):
    table = pa.table({"n": [1, 2], "flag": [True, False], "id": ["a", "b"]})
    metadata = {"pandas": json.dumps({"index_columns": ["id"]})}
    pq.write_table(table.replace_schema_metadata(metadata), tmp_path / "a.parquet")
    array, notes = formats.read(tmp_path / "a.parquet")
    assert array.tolist() == [[1, 1], [2, 0]]
    assert notes == [f"{tmp_path}/a.parquet: skipped the index column 'id'"]


@pytest.mark.parametrize(
    ("column", "cause"),
    [([1.0, None], "row 2, column 'y': the value is missing"), (["a", "b"], "'y' holds string")],
)
def test_refuses_what_is_not_a_number(refusal, tmp_path, column, cause):
    pq.write_table(pa.table({"x": [1, 2], "y": column}), tmp_path / "a.parquet")
    assert cause in refusal(tmp_path / "a.parquet")


def test_an_index_is_known_without_its_metadata(formats, tmp_path):
    pq.write_table(pa.table({"x": [1.5], "__index_level_0__": [7]}), tmp_path / "a.parquet")
    assert formats.read(tmp_path / "a.parquet")[0].tolist() == [[1.5]]


@pytest.mark.parametrize("writer", ["arrow", "tilewise"])
@pytest.mark.parametrize("beside_text", [False, True])
def test_refuses_a_page_that_fails_its_checksum(formats, refusal, tmp_path, writer, beside_text):
    values, path = np.random.default_rng(8).standard_normal(100), tmp_path / "x1.parquet"
    if writer == "arrow":
        pq.write_table(pa.table({"0": values}), path, write_page_checksum=True)
    else:
        formats.write(values, path)
    if beside_text:
        (tmp_path / "x0.csv").write_text("7\n")
    assert formats.read(tmp_path / "x*")[0][-100:, 0].tolist() == values.tolist()
    data = bytearray(path.read_bytes())
    data[data.index(values[50].tobytes())] ^= 1
    path.write_bytes(data)
    assert "checksum" in refusal(tmp_path / "x*")


def test_shards_are_matched_by_name(formats, refusal, tmp_path):
    pq.write_table(pa.table({"a": [1], "b": [2], "c": [3]}), tmp_path / "x1.parquet")
    pq.write_table(pa.table({"b": [5], "c": [6], "a": [4]}), tmp_path / "x2.parquet")
    assert formats.read(tmp_path / "x*")[0].tolist() == [[1, 2, 3], [4, 5, 6]]
    np.save(tmp_path / "x3.npy", np.ones((1, 3)))
    assert "x3.npy: the order of its columns is unknown" in refusal(tmp_path / "x*")
    pq.write_table(pa.table({"a": [4], "b": [5], "d": [6]}), tmp_path / "x2.parquet")
    assert "x2.parquet: has a column named 'd' where" in refusal(tmp_path / "x*.parquet")


@pytest.mark.parametrize("rows", [2, 300_000])
def test_shards_mix_with_text_by_name(formats, refusal, tmp_path, rows):
    array = np.random.default_rng(9).standard_normal((rows, 3), np.float32)
    (tmp_path / "x1.csv").write_text("a,b,c\n1,2,3\n")
    pq.write_table(pa.table(dict(zip("bca", array.T, strict=True))), tmp_path / "x2.parquet")
    expected = np.vstack([[1.0, 2, 3], array[:, [2, 0, 1]]])
    np.testing.assert_array_equal(formats.read(tmp_path / "x*")[0], expected, strict=True)
    (tmp_path / "x1.csv").write_text("a,b,d\n1,2,3\n")
    message = refusal(tmp_path / "x*")
    assert "has a column named" in message
    assert "skip_rows" not in message


def test_refuses_a_truncated_file(refusal, tmp_path):
    (tmp_path / "a.parquet").write_bytes(b"PAR1\x15\x04")
    assert "is not a sound Parquet file" in refusal(tmp_path / "a.parquet")


def test_refuses_complex_numbers(formats, tmp_path):
    with pytest.raises(tw.Error, match="no complex numbers"):
        formats.write(np.eye(2, dtype=complex), tmp_path / "a.parquet")
    assert list(tmp_path.iterdir()) == []


def test_columns_are_chosen(formats, refusal, tmp_path):
    path = tmp_path / "a.parquet"
    table = pa.table({"id": ["a", "b"], "x": [1, None], "flag": [None, True], "day": [b"", b""]})
    pq.write_table(table, path)
    assert "exclude=['id', 'day']" in refusal(path)
    assert "column 'x': the value is missing" in refusal(path, exclude=["id", "day"])
    assert "missing='nan'" in refusal(path, exclude=["id", "day"])
    assert "'id', 'x', 'flag', 'day'" in refusal(path, columns="y")
    array, _ = formats.read(path, columns=["flag", 1], missing="nan", dtype="float32")
    np.testing.assert_array_equal(array, np.float32([[np.nan, 1], [1, np.nan]]), strict=True)


def test_decimals_are_rounded_correctly(formats, tmp_path):
    texts = ["0.10", "-1234567.89", "0.57", "12345678901234567.89"]
    pq.write_table(pa.table({"x": list(map(Decimal, texts))}), tmp_path / "a.parquet")
    assert formats.read(tmp_path / "a.parquet")[0][:, 0].tolist() == list(map(float, texts))


@pytest.mark.parametrize("beside_text", [False, True])
@pytest.mark.parametrize("kind", [pa.list_, pa.large_list, lambda item: pa.list_(item, 100)])
def test_a_list_column_gives_that_many_columns(formats, tmp_path, kind, beside_text):
    array = np.random.default_rng(10).standard_normal((22_000, 101), np.float32)
    lists = pa.FixedSizeListArray.from_arrays(array[:, 1:].ravel(), 100).cast(kind(pa.float32()))
    table = pa.table({"id": ["a"] * len(array), "x": array[:, 0], "v": lists})
    pq.write_table(table, tmp_path / "x1.parquet", use_dictionary=False, compression=None)
    if beside_text:
        names = ",".join(f"v[{at}]" for at in range(100))
        (tmp_path / "x2.csv").write_text(f"id,x,{names}\nb{',7' * 101}\n")
        array = np.vstack([array, np.full(101, 7.0)])
    loaded, _ = formats.read(tmp_path / "x*", exclude="id")
    np.testing.assert_array_equal(loaded, array, strict=True)


def test_lists_with_flaws(formats, refusal, tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"v": [None, [1, None], [3, 4]]}), path)
    assert "row 1, column 'v': the value is missing" in refusal(path)
    expected = [[np.nan, np.nan], [1, np.nan], [3, 4]]
    np.testing.assert_array_equal(formats.read(path, missing="nan")[0], expected)
    pq.write_table(pa.table({"v": [[1, 2], [3], [4, 5, 6]]}), path)
    assert "row 2, column 'v': the list has 1 values, but the first has 2" in refusal(path)


def test_a_spark_folder(formats, tmp_path):
    table = pa.table({"v": [[1, 2], [3, 4]]})
    for number, part in enumerate([table[:0], table[:1], table[1:]]):
        pq.write_table(part, tmp_path / f"part-0000{number}-c000.snappy.parquet")
        (tmp_path / f".part-0000{number}-c000.snappy.parquet.crc").write_bytes(b"crc\0")
    (tmp_path / "_SUCCESS").touch()
    assert formats.read(tmp_path)[0].tolist() == [[1, 2], [3, 4]]
