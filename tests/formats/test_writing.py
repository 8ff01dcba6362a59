import os
import subprocess

import numpy as np
import pytest
import scipy.io

import tilewise as tw
from tilewise.formats import create_matrix

NAMES = ["a.npy", "a.mtx", "a.csv", "a.tsv", "a.mtx.gz", "a.CSV.gz"]


def awkward_numbers(dtype):
    """Random bit patterns of every magnitude, and the special values."""
    real = np.finfo(dtype)
    values = np.frombuffer(np.random.default_rng(6).bytes(1200 * real.bits // 8), real.dtype).copy()
    values[np.isnan(values)] = 1
    special = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, real.max, real.smallest_subnormal, 0.1]
    values[: 2 * len(special)] = special * 2
    return values.view(dtype).reshape(-1, 30)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_round_trip(formats, tmp_path, assert_same_bits, dtype, name):
    array = awkward_numbers(dtype)
    formats.write(array, tmp_path / name)
    assert os.listdir(tmp_path) == [name]
    # Text reads in double precision, which holds every float32 exactly.
    expected = array if name == "a.npy" else array.astype(np.result_type(dtype, float))
    assert_same_bits(formats.read(tmp_path / name)[0], expected)


@pytest.mark.parametrize("name", NAMES[:4])
@pytest.mark.parametrize("shape", [(0, 4), (3, 0), (0, 0), (1, 1), (3, 1), (1, 3), (3,)])
def test_small_shapes(formats, tmp_path, assert_same_bits, shape, name):
    array = np.full(shape, 1234.0)
    formats.write(array, tmp_path / name)
    expected = array[:, None] if array.ndim == 1 and name != "a.npy" else array
    assert_same_bits(formats.read(tmp_path / name)[0], expected)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
@pytest.mark.parametrize(
    "rows",
    [
        [[0]],
        [[0], [1.5], [2.5]],
        [[0, 1], [2, 3]],
        [[0, 1], [1.5, 2.5]],
        [[7, 9], *[[0.5, 0.5]] * 9],
    ],
    ids=str,
)
def test_a_first_row_is_never_written_like_a_header(formats, tmp_path, rows, name):
    formats.write(np.array(rows, float), tmp_path / name)
    array, notes = formats.read(tmp_path / name)
    assert (array.tolist(), notes) == (rows, [])


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_numpy_and_scipy_read_the_output(formats, tmp_path, dtype):
    array = awkward_numbers(dtype)[1:]
    for name, read in {
        "a.npy": np.load,
        "a.mtx.gz": scipy.io.mmread,
        "a.csv": lambda path: np.loadtxt(path, dtype, delimiter=","),
    }.items():
        formats.write(array, tmp_path / name)
        np.testing.assert_array_equal(read(tmp_path / name), array, strict=True)


@pytest.mark.parametrize("shape", [(2100, 2100), (2, 4_300_000)])
def test_many_bands(formats, tmp_path, shape):
    array = np.arange(np.prod(shape), dtype=float).reshape(shape, order="F")
    formats.write(array, tmp_path / "a.npy")
    assert np.array_equal(np.load(tmp_path / "a.npy"), array)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.xlsx", "must end in"), ("a.npy.gz", "must end in"), ("no/a.npy", "No such file")],
)
def test_bad_names(formats, tmp_path, name, cause):
    with pytest.raises(tw.Error, match=cause):
        formats.write(np.eye(2), tmp_path / name)
    assert os.listdir(tmp_path) == []


def test_replacing_keeps_links_and_privacy(formats, tmp_path):
    (tmp_path / "a.npy").touch(0o600)
    (tmp_path / "link.npy").symlink_to("a.npy")
    formats.write(np.eye(2), tmp_path / "link.npy")
    assert np.load(tmp_path / "a.npy").tolist() == [[1, 0], [0, 1]]
    assert (tmp_path / "a.npy").stat().st_mode & 0o777 == 0o600


def test_a_failed_conversion_keeps_the_old_file(tmp_path):
    (tmp_path / "in.csv").write_text("1,2\n3\n")
    (tmp_path / "out.csv").write_text("old")
    command = ["tilewise", "convert", "in.csv", "-o", "out.csv"]
    assert subprocess.run(command, cwd=tmp_path, check=False).returncode > 0
    assert {path.name: path.read_text()[:3] for path in tmp_path.iterdir()} == {
        "in.csv": "1,2",
        "out.csv": "old",
    }


@pytest.mark.parametrize("name", NAMES)
def test_an_unfinished_file_never_appears(tmp_path, name):
    (tmp_path / name).write_text("old")
    with pytest.raises(tw.Error, match="not all"), create_matrix(tmp_path / name, float, (2, 2)):
        pass
    with pytest.raises(KeyboardInterrupt), create_matrix(tmp_path / name, float, (2, 2)):
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
