import gzip
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

PUBLIC_FILES = sorted(Path(os.environ.get("TILEWISE_TEST_DATA", "/nonexistent"), "mtx").glob("*"))
ARRAY = "array real general\n"
COORDINATE = "coordinate real general\n"
BOTH = "lists both (1, 2) and (2, 1)"

# What follows "%%MatrixMarket matrix ", and the matrix.
READINGS = {
    "by columns": (ARRAY + "2 2\n1\n2\n3\n4\n", [[1, 3], [2, 4]]),
    "untidy": ("ARRAY Real General\r\n% a\r\n\r\n  2\t1 \r\n\r\n  1\r\n% b\r\n\t2", [[1], [2]]),
    "spellings": (ARRAY + "1 5\n.45\n12.\n+3\n-2.8E2\n-0\n", [[0.45, 12, 3, -280, -0.0]]),
    "fortran": (ARRAY + "1 2\n1.5D+02\n25d-1\n", [[150, 2.5]]),
    "specials": (ARRAY + "1 3\n-inf\nNaN\nInfinity\n", [[-np.inf, np.nan, np.inf]]),
    "skew array": ("array real skew-symmetric\n2 2\n-1\n", [[0, 1], [-1, 0]]),
    "skew array of one": ("array real skew-symmetric\n1 1\n", [[0]]),
    "hermitian array": (
        "array complex hermitian\n2 2\n1 0\n2 3\n4 0\n",
        [[1, 2 - 3j], [2 + 3j, 4]],
    ),
    "complex symmetric": (
        "coordinate complex symmetric\n2 2 1\n2 1 1 2\n",
        [[0, 1 + 2j], [1 + 2j, 0]],
    ),
    "listed twice": (COORDINATE + "1 2 3\n1 2 1.5\n1 1 7\n1 2 2\n", [[7, 3.5]]),
    "upper triangle": ("coordinate integer symmetric\n2 2 1\n1 2 5\n", [[0, 5], [5, 0]]),
    "a part of each triangle": (
        "coordinate real symmetric\n3 3 3\n2 1 5\n1 3 7\n2 1 1\n",
        [[0, 6, 7], [6, 0, 0], [7, 0, 0]],
    ),
    "pattern": ("coordinate pattern general\n1 2 1\n1 2\n", [[0, 1]]),
    "no entries": (COORDINATE + "1 2 0\n", [[0, 0]]),
    "no rows": (ARRAY + "0 4\n", np.empty((0, 4))),
}

REFUSALS = {
    "too few": (COORDINATE + "2 2 3\n1 1 1\n", "promises 3 entries, but the file has 1"),
    "too many": (COORDINATE + "2 2 1\n1 1 1\n2 2 1\n", "promises 1 entries, but the file has 2"),
    "short array": (ARRAY + "2 2\n1\n2\n3\n", "promises 4 entries, but the file has 3"),
    "long array": (ARRAY + "1 2\n1\n2\n3\n", "promises 2 entries, but the file has 3"),
    "long empty array": (ARRAY + "0 2\n1\n", "promises 0 entries, but the file has 1"),
    "long triangle": (
        "array real symmetric\n1 1\n1\n2\n",
        "promises 1 entries, but the file has 2",
    ),
    "huge": (COORDINATE + "1000000000 1000000000 3\n1 1 1\n2 2 2\n3 3 3\n", "takes 8e+18 bytes"),
    "overflow": (ARRAY + f"{2**62} {2**62}\n", "too large"),
    "row zero": (COORDINATE + "2 3 1\n0 1 1\n", "line 3, column 1: '0' is not a row index"),
    "column past the end": (COORDINATE + "2 3 1\n1 4 1\n", "column index in the range 1 to 3"),
    "fractional index": (COORDINATE + "2 3 1\n1.5 1 1\n", "'1.5' is not a row index"),
    "bad number": (ARRAY + "2 1\n1\n\n1.5x\n", "line 5, column 1: '1.5x' is not a number"),
    "decimal comma": (COORDINATE + "1 1 1\n1 1 1,5\n", "line 3, column 3: '1,5' is not a number"),
    "no value": (COORDINATE + "1 1 1\n1 1\n", "line 3, column 3: an entry of this file has 3"),
    "rows on lines": (ARRAY + "2 2\n1 2\n3 4\n", "has 1 number, but the line has more"),
    "skew diagonal": ("coordinate real skew-symmetric\n2 2 1\n1 1 5\n", "must be zero"),
    "both triangles": ("coordinate real symmetric\n2 2 2\n2 1 5\n1 2 5\n", BOTH),
    "both skew triangles": ("coordinate real skew-symmetric\n2 2 2\n2 1 5\n1 2 -5\n", BOTH),
    "both hermitian triangles": ("coordinate complex hermitian\n2 2 2\n2 1 5 1\n1 2 5 -1\n", BOTH),
    "both triangles of a pattern": ("coordinate pattern symmetric\n2 2 2\n2 1\n1 2\n", BOTH),
    "both triangles, past the first region of memory": (
        "coordinate real symmetric\n4200 4200 2\n4200 4199 5\n4199 4200 5\n",
        "lists both (4199, 4200) and (4200, 4199)",
    ),
    "not square": ("array real symmetric\n2 3\n", "must be square, but this one is 2×3"),
    "unknown field": (
        "array quaternion general\n",
        "line 1, column 4: the banner has 'quaternion'",
    ),
    "array pattern": ("array pattern general\n1 1\n", "only a coordinate file"),
    "negative size": (ARRAY + "-1 2\n", "line 2, column 1: '-1' is not a size"),
    "missing size": (COORDINATE + "2 2\n", "line 2, column 3: expected the sizes"),
    "no sizes": (ARRAY + "% a\n", "is truncated"),
}


def save(folder, text, name="a.mtx"):
    path = folder / name
    data = f"%%MatrixMarket matrix {text}".encode()
    path.write_bytes(gzip.compress(data, 1) if name.endswith(".gz") else data)
    return path


def read_with_scipy(path):
    matrix = scipy.io.mmread(path, spmatrix=False)
    array = matrix.toarray() if scipy.sparse.issparse(matrix) else matrix
    return array.astype(np.result_type(array, float))


@pytest.mark.parametrize("case", READINGS)
def test_reads(formats, tmp_path, assert_same_bits, case):
    text, expected = READINGS[case]
    array, notes = formats.read(save(tmp_path, text))
    assert_same_bits(array, np.array(expected, complex if "complex" in text else float))
    assert notes == []


@pytest.mark.parametrize("case", REFUSALS)
def test_refuses(refusal, tmp_path, case):
    text, cause = REFUSALS[case]
    message = refusal(save(tmp_path, text))
    assert f"{tmp_path}/a.mtx: " in message
    assert cause in message


@pytest.mark.parametrize("name", ["a.mtx.gz", "a.txt"])
def test_the_first_bytes_tell_the_format(formats, tmp_path, name):
    assert formats.read(save(tmp_path, ARRAY + "1 2\n1\n2\n", name))[0].tolist() == [[1, 2]]


def test_a_file_without_a_banner_is_not_taken_for_a_table(refusal, tmp_path):
    (tmp_path / "a.mtx").write_text("2 2 1\n1 1 5\n")
    assert "expected the %%MatrixMarket banner" in refusal(tmp_path / "a.mtx")


@pytest.mark.skipif(not PUBLIC_FILES, reason="TILEWISE_TEST_DATA has no mtx folder")
@pytest.mark.parametrize("path", PUBLIC_FILES, ids=lambda path: path.name)
def test_public_files_read_as_in_scipy(formats, path):
    np.testing.assert_array_equal(formats.read(path)[0], read_with_scipy(path), strict=True)


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.coo_array])
def test_files_of_many_chunks(formats, tmp_path, layout, symmetry):
    a, b = np.random.default_rng(1).standard_normal((2, 550, 550))
    z = a + 1j * b
    matrix = {"general": a, "symmetric": a + a.T, "skew-symmetric": z - z.T}.get(
        symmetry, z + z.conj().T
    )
    scipy.io.mmwrite(tmp_path / "a.mtx", layout(matrix), symmetry=symmetry)
    np.testing.assert_array_equal(formats.read(tmp_path / "a.mtx")[0], matrix, strict=True)


@pytest.mark.parametrize("line", ["1 1 1.5.2", "1 1 nan(1)", "0x1 1 1", "1 1 ", "1 3 1", "1 1 1e"])
def test_a_fault_deep_in_a_file_is_found(refusal, tmp_path, line):
    text = COORDINATE + "2 2 300001\n" + "1 1 0.125\n" * 150_000
    assert "line 150003, column" in refusal(save(tmp_path, f"{text}{line}\n" + "2 2 1\n" * 150_000))


def test_entries_beyond_the_first_region_of_memory(formats, tmp_path):
    shape, entries = (4200, 4200), 1_200_000
    generator = np.random.default_rng(2)
    # The first 128 MiB end in column 3994, and over a million entries go to the scratch file.
    rows = generator.integers(0, shape[0], entries)
    cols = generator.integers(3980, shape[1], entries)
    matrix = scipy.sparse.coo_array((generator.integers(1, 9, entries), (rows, cols)), shape)
    scipy.io.mmwrite(tmp_path / "a.mtx", matrix, symmetry="general")
    assert np.array_equal(formats.read(tmp_path / "a.mtx")[0], matrix.toarray())
