"""What `save` writes as HDF5, Zarr and safetensors opens in their libraries, and loses nothing."""

import h5py
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import zarr

import tilewise as tw
from tilewise.formats import create_matrix, writing

A = np.random.default_rng(0).standard_normal((9, 7))


def read(path, key=None):
    if path.suffix == ".zarr":
        return zarr.open_array(path, path=key, mode="r")[:]
    if path.suffix == ".safetensors":
        return safetensors.numpy.load_file(path)[key or "matrix"]
    with h5py.File(path) as file:
        return file[key or "matrix"][:]


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(params=["a.h5", "a.zarr", "a.safetensors"])
def path(request, tmp_path):
    return tmp_path / request.param


@pytest.fixture
def save(one_rank):
    return lambda array, path, **options: one_rank.save(one_rank.upload(array), path, **options)


@pytest.mark.parametrize("band_bytes", [40, 120])
def test_the_library_reads_it(one_rank, save, path, monkeypatch, assert_same_bits, band_bytes):
    monkeypatch.setattr(writing, "_BAND_BYTES", band_bytes)
    for array in A, A.astype("f4"), (A + 2j).astype("c8"), A[0], A[:0], A[:, :0]:
        save(array, path)
        assert_same_bits(read(path), array)
        assert_same_bits(one_rank.load(path).numpy(), array)
    assert list(path.parent.iterdir()) == [path]


def test_a_key_keeps_the_other_arrays(save, path, assert_same_bits):
    arrays = {"x": A[:3, :3].astype("f4"), "g/y": A, "g/h/z": -A}
    for key, array in [("g/y", 2 * A[1:]), *arrays.items()]:
        save(array, path, key=key)
    before = snapshot(path.parent)
    with pytest.raises(tw.InvalidArgumentError, match=r"holds .*'g/y', 'x'; give .*key="):
        save(A, path)
    assert snapshot(path.parent) == before
    for key, array in arrays.items():
        assert_same_bits(read(path, key), array)


@pytest.mark.parametrize("path", ["a.h5", "a.zarr"], indirect=True)
@pytest.mark.parametrize(
    ("key", "cause"), [("g", "a group"), ("g/x/y", "an array"), ("../x", "not a name"), ("", "not")]
)
def test_a_key_that_would_lose_something(save, path, key, cause):
    save(A, path, key="g/x")
    before = snapshot(path.parent)
    with pytest.raises(tw.InvalidArgumentError, match=cause):
        save(A, path, key=key)
    assert snapshot(path.parent) == before


@pytest.mark.parametrize("key", ["x", "new/y"])
def test_an_interrupted_save_changes_nothing(save, path, key):
    def interrupted():
        with create_matrix(path, A.dtype, A.shape, key) as sink:
            sink.write(-A)
            raise KeyboardInterrupt

    for _ in "without a file", "with one":
        before = snapshot(path.parent)
        with pytest.raises(KeyboardInterrupt):
            interrupted()
        assert snapshot(path.parent) == before
        save(A, path, key="x")


def test_a_save_does_not_undo_one_that_overtook_it(save, path):
    def overtaken():
        with create_matrix(path, A.dtype, A.shape, "slow") as sink:
            save(A, path, key="quick")
            sink.write(A)

    with pytest.raises(tw.FileAccessError, match="something else wrote"):
        overtaken()
    np.testing.assert_array_equal(read(path, "quick"), A)


def test_something_else_of_that_name_stays(save, path):
    other = path / "notes.txt" if path.suffix == ".zarr" else path
    other.parent.mkdir(exist_ok=True)
    other.write_text("not an array")
    with pytest.raises(tw.FileFormatError):
        save(A, path)
    assert other.read_text() == "not an array"


def test_an_hdf5_file_that_is_open_for_writing(save, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.flush()
        with pytest.raises(tw.FileAccessError, match="open for writing"):
            save(A, tmp_path / "a.h5", key="x")


def test_safetensors_keeps_metadata_and_types(save, tmp_path):
    path, weights = tmp_path / "a.safetensors", A.astype(ml_dtypes.bfloat16)
    safetensors.numpy.save_file({"w": weights}, path, metadata={"format": "pt"})
    save(A, path, key="x")
    with safetensors.safe_open(path, "numpy") as file:
        assert file.metadata() == {"format": "pt"}
        assert file.get_tensor("w").tobytes() == weights.tobytes()
    with pytest.raises(tw.ElementTypeError, match="has no complex128"):
        save(A + 1j, path, key="z")


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", [2, 3])
def test_a_zarr_group_keeps_its_version_and_its_index(save, tmp_path, version):
    zarr.open_group(path := tmp_path / "a.zarr", mode="w", zarr_format=version)
    zarr.consolidate_metadata(path)
    save(A, path, key="x")
    np.testing.assert_array_equal(zarr.open_consolidated(path)["x"][:], A)


def test_a_key_for_a_format_that_has_none(save, tmp_path):
    with pytest.raises(tw.InvalidArgumentError, match="key= is only for"):
        save(A, tmp_path / "a.npy", key="x")
