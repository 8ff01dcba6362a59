import json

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
    [([1.0, None], "row 2, column 2: the value is missing"), (["a", "b"], "'y' holds string")],
)
def test_refuses_what_is_not_a_number(refusal, tmp_path, column, cause):
    pq.write_table(pa.table({"x": [1, 2], "y": column}), tmp_path / "a.parquet")
    assert cause in refusal(tmp_path / "a.parquet")


def test_refuses_a_truncated_file(refusal, tmp_path):
    (tmp_path / "a.parquet").write_bytes(b"PAR1\x15\x04")
    assert "is not a sound Parquet file" in refusal(tmp_path / "a.parquet")


def test_refuses_complex_numbers(formats, tmp_path):
    with pytest.raises(tw.Error, match="no complex numbers"):
        formats.write(np.eye(2, dtype=complex), tmp_path / "a.parquet")
    assert list(tmp_path.iterdir()) == []
