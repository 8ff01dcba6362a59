""".npz, HDF5, NetCDF-4, Zarr, safetensors and MATLAB files that their own libraries wrote."""

import base64
import itertools
import os
import struct
import sys
import tracemalloc

import h5py
import ml_dtypes
import netCDF4
import numcodecs
import numpy as np
import pytest
import safetensors.numpy
import scipy.io
import scipy.sparse
import zarr

import tilewise as tw
from tilewise.formats import npy, open_matrix, sliced

A = np.random.default_rng(0).standard_normal((37, 23))


def write_hdf5(path, arrays, **options):
    with h5py.File(path, "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **options)


def write_netcdf(path, arrays):
    with netCDF4.Dataset(path, "w", auto_complex=True) as file:
        for name, array in arrays.items():
            axes = [file.createDimension(f"{name}{i}", n) for i, n in enumerate(array.shape)]
            file.createVariable(name, array.dtype, axes)[:] = array


def write_zarr(path, arrays, version=3, **options):
    group = zarr.open_group(path, mode="w", zarr_format=version)
    for name, array in arrays.items():
        group.create_array(name, data=array, **options)


def write_matlab_73(path, arrays, **attributes):
    """As MATLAB lays it out: a header, then HDF5 with each array's axes reversed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        file["#refs#/a"] = [0, 0]
        for name, array in arrays.items():
            part = array.real.dtype
            stored = array.T.copy()
            if array.dtype.kind == "c":
                stored = stored.view([("real", part), ("imag", part)])
            kind = {"f": "single", "d": "double"}.get(part.char, part.name)
            file[name] = stored
            file[name].attrs.update({"MATLAB_class": np.bytes_(kind), **attributes})
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


WRITERS = {
    "plain.npz": lambda path, arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    "plain.h5": write_hdf5,
    "packed.hdf5": lambda path, arrays: write_hdf5(path, arrays, compression="gzip"),
    "hdf5.data": write_hdf5,
    "a.nc": write_netcdf,
    "v2.zarr": lambda path, arrays: write_zarr(path, arrays, 2),
    "v3.zarr": write_zarr,
    "a.safetensors": lambda path, arrays: safetensors.numpy.save_file(arrays, path),
    "v4.mat": lambda path, arrays: scipy.io.savemat(path, arrays, format="4"),
    "v7.mat": lambda path, arrays: scipy.io.savemat(path, arrays, do_compression=True),
    "v73.mat": write_matlab_73,
}


@pytest.fixture(params=WRITERS)
def write(request, tmp_path):
    def write_arrays(**arrays):
        WRITERS[request.param](tmp_path / request.param, arrays)
        return tmp_path / request.param

    return write_arrays


@pytest.fixture
def load(one_rank):
    return lambda path, **options: one_rank.load(path, **options).numpy()


@pytest.fixture
def refused(one_rank):
    """Loads under a name that is taken. The error names the file, and the pool stays as it was."""

    def check(path, cause, error=tw.FileFormatError, **options):
        one_rank.upload([7], "kept")
        before = one_rank.status().matrices
        with pytest.raises(error, match=cause) as caught:
            one_rank.load(path, "kept", **options)
        assert str(caught.value).startswith(str(path))
        assert one_rank.status().matrices <= before
        assert one_rank.matrix("kept").tolist() == [7]
        one_rank.delete("kept")

    return check


@pytest.fixture
def small_slabs(monkeypatch):
    for module in npy, sliced:
        monkeypatch.setattr(module, "SLAB_BYTES", 800)


@pytest.mark.usefixtures("small_slabs")
def test_values_and_types(load, write, assert_same_bits):
    arrays = {"d": A, "f": A.astype("f4"), "c": (A + 1j * A[::-1]).astype("c8")}
    path = write(**arrays, i=(A * 100).astype("i4"))
    for key, array in arrays.items():
        assert_same_bits(load(path, key=key), array)
    assert_same_bits(load(path, key="i"), np.trunc(A * 100) + 0)
    chosen = load(path, key="d", columns=[5, 1], dtype="float32")
    assert_same_bits(chosen, A[:, [5, 1]].astype("f4"))


def test_only_a_single_array_needs_no_key(load, refused, write):
    np.testing.assert_array_equal(load(write(x=A)), A)
    path = write(x=A, y=A)
    refused(path, "holds 2 arrays; choose one with key=: 'x', 'y'")
    refused(path, "has no array named 'z'; it holds 'x', 'y'", key="z")


@pytest.mark.parametrize("write", [w for w in WRITERS if w != "v4.mat"], indirect=True)
def test_other_shapes(load, refused, write):
    path = write(v=A[0].copy(), e=np.ones((0, 3)), cube=np.ones((2, 3, 4)))
    is_row = path.name == "v7.mat"
    np.testing.assert_array_equal(load(path, key="v"), A[:1] if is_row else A[0], strict=True)
    assert load(path, key="e").shape == (0, 3)
    refused(path, "'cube': holds a 3-D array", key="cube")


@pytest.mark.parametrize("kept", [0.01, 0.5, 0.95])
def test_a_truncated_file(refused, write, kept):
    path = write(x=A)
    parts = [part for part in (path, *path.rglob("*")) if part.is_file()]
    largest = max(parts, key=os.path.getsize)
    os.truncate(largest, int(largest.stat().st_size * kept))
    refused(path, None)


@pytest.mark.parametrize(
    "write", ["plain.npz", "packed.npz", "packed.hdf5", "v7.mat"], indirect=True
)
def test_a_changed_byte_fails_the_formats_checksum(refused, write):
    data = bytearray((path := write(x=A)).read_bytes())
    data[-2000] ^= 1
    path.write_bytes(data)
    refused(path, "cannot be read as")


@pytest.mark.parametrize("version", [2, 3])
def test_a_truncated_blosc_chunk(load, refused, tmp_path, version):
    blosc = numcodecs.Blosc(clevel=0) if version == 2 else zarr.codecs.BloscCodec(clevel=0)
    write_zarr(path := tmp_path / "a.zarr", {"x": A}, version, compressors=blosc, chunks=(20, 20))
    np.testing.assert_array_equal(load(path), A)
    os.truncate(path / "x" / ("1.0" if version == 2 else "c/1/0"), 2000)
    refused(path, "its chunk .* is truncated")


@pytest.mark.usefixtures("small_slabs")
def test_chunks_that_were_never_written_are_zero(load, tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        dataset = file.create_dataset("x", (256, 40), "f8", chunks=(256, 1), fill_time="never")
        dataset[:, :20] = 7
        expected = dataset[:]
    assert not expected[:, 20:].any()
    np.testing.assert_array_equal(load(path), expected)


def test_oversized_arrays_are_refused_unread(refused, tmp_path):
    for size, cause, error in (
        (10**6, None, tw.OutOfMemoryError),
        (10**9, "too large for any pool", tw.FileFormatError),
    ):
        with h5py.File(tmp_path / "a.h5", "w") as file:
            file.create_dataset("x", (size, size), "f8", chunks=(64, 64))
        zarr.create_array(tmp_path / "a.zarr", shape=(size, size), dtype="f8", overwrite=True)
        refused(tmp_path / "a.h5", cause, error)
        refused(tmp_path / "a.zarr", cause, error)


@pytest.mark.parametrize(
    ("write", "module", "extra"),
    [
        ("plain.h5", "h5py", "hdf5"),
        ("v3.zarr", "zarr", "zarr"),
        ("a.safetensors", "safetensors", "safetensors"),
        ("v7.mat", "scipy.io", "mat"),
    ],
    indirect=["write"],
)
def test_a_missing_library_names_its_extra(refused, write, monkeypatch, module, extra):
    path = write(x=A)
    monkeypatch.setitem(sys.modules, module, None)
    refused(path, rf"pip install 'tilewise\[{extra}\]'", tw.PreconditionError)


@pytest.mark.parametrize(
    "write", ["plain.npz", "plain.h5", "v3.zarr", "a.safetensors", "v7.mat"], indirect=True
)
@pytest.mark.parametrize("formats", ["cpp"], indirect=True)
def test_the_cli_points_to_python(formats, write):
    with pytest.raises(tw.Error, match=r"only the Python SDK's load\(\) reads"):
        formats.read(write(x=A))


class Unpickled:
    def __init__(self, trace):
        self.trace = trace

    def __reduce__(self):
        return os.mkdir, (str(self.trace),)


def test_nothing_is_unpickled(refused, tmp_path):
    payload = Unpickled(tmp_path / "trace")
    np.savez(tmp_path / "a.npz", x=np.array([payload]))
    refused(tmp_path / "a.npz", "holds an object array")
    codec = numcodecs.Pickle()
    for options in {"filters": [codec], "compressors": None}, {"compressors": codec}:
        path = tmp_path / f"{len(options)}.zarr"
        zarr.create_array(path, shape=(1,), dtype="f8", zarr_format=2, **options)
        (path / "0").write_bytes(codec.encode(payload))
        refused(path, "pickle")
    assert not payload.trace.exists()


def test_hdf5_stays_within_its_file(one_rank, load, refused, tmp_path):
    write_hdf5(other := tmp_path / "other.h5", {"g/x": A})
    A.tofile(raw := tmp_path / "other.raw")
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["g/own"] = A
        file["g/near"], file["far"] = h5py.SoftLink("own"), h5py.SoftLink("/g/near")
        file["loop"] = h5py.SoftLink("/loop")
        file["link"], file["soft"] = h5py.ExternalLink(other, "g"), h5py.SoftLink("/link/x")
        file.create_dataset("raw", A.shape, A.dtype, external=raw)
        layout = h5py.VirtualLayout(A.shape, A.dtype)
        layout[:] = h5py.VirtualSource(other, "g/x", A.shape)
        file.create_virtual_dataset("virtual", layout)
    np.testing.assert_array_equal(load(path, key="/far"), A)
    refused(path, "has no array named 'loop'", key="loop")
    for key in "link/x", "soft", "raw", "virtual":
        refused(path, "takes its elements from .*other", key=key)
        with h5py.File(path) as file:
            np.testing.assert_array_equal(one_rank.upload(file[key]).numpy(), A)


def test_hdf5_types_and_filters(load, refused, tmp_path):
    write_hdf5(path := tmp_path / "a.h5", {"big": A.astype(">f8"), "one": 2.5, "text": [b"a"]})
    with h5py.File(path, "a") as file:
        odd = file.create_dataset("odd", (4,), "f8", compression=399, allow_unknown_filter=True)
        odd.id.write_direct_chunk((0,), b"packed")
    np.testing.assert_array_equal(load(path, key="big"), A)
    assert load(path, key="one").tolist() == [[2.5]]
    refused(path, "holds elements of type object", key="text")
    refused(path, "needs HDF5's filter 399", key="odd")


def test_a_scale_factor_that_may_mean_something_else(refused, tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("density", data=A).attrs["scale_factor"] = 0.5
    refused(path, "may or may not be NetCDF's")


@pytest.mark.parametrize(
    ("stored", "fill", "attributes"),
    [
        ("i2", -99, {"scale_factor": np.float32(0.01), "add_offset": np.float32(273)}),
        ("i2", None, {"scale_factor": 0.1, "missing_value": np.int16([3, -99])}),
        ("i1", -99, {"_Unsigned": "true", "add_offset": 0.5}),
        ("i4", None, {"valid_range": np.int32([0, 4])}),
        ("f4", None, {"valid_min": np.float32(0)}),
        ("f8", np.nan, {}),
    ],
)
def test_netcdf_unpacks_as_its_library_does(load, tmp_path, stored, fill, attributes):
    with netCDF4.Dataset(path := tmp_path / "a.nc", "w") as file:
        axes = file.createDimension("y", 3), file.createDimension("x", 3)
        variable = file.createVariable("t", stored, axes, fill_value=fill)
        variable[:2] = [[1, -99, 3], [-4, 5, 0]]  # The last row is never written.
        variable.setncatts(attributes)
    with netCDF4.Dataset(path) as file:
        masked = file["t"][:]
    expected = masked.astype(masked.dtype if masked.dtype.kind == "f" else "f8").filled(np.nan)
    assert np.isnan(expected[2]).all()
    np.testing.assert_array_equal(load(path), expected, strict=True)


def test_netcdf_3_is_named(refused, tmp_path):
    netCDF4.Dataset(tmp_path / "a.nc", "w", format="NETCDF3_CLASSIC").close()
    refused(tmp_path / "a.nc", "is NetCDF-3")


def test_zarr_unpacks_what_xarray_packs(load, tmp_path):
    stored, path = np.array([0.0, -99, 4]), tmp_path / "a.zarr"
    v2 = {"_ARRAY_DIMENSIONS": ["x"], "scale_factor": 0.5}
    v3 = {"_FillValue": base64.b64encode(struct.pack("<d", -99)).decode(), "scale_factor": 0.5}
    for version, attributes, expected in (
        (2, v2, [0, np.nan, 2]),
        (3, v3, [0, np.nan, 2]),
        (2, {}, stored),
    ):
        write_zarr(path, {"g/x": stored}, version, attributes=attributes, fill_value=-99)
        np.testing.assert_array_equal(load(path, key="g/x"), expected)
        np.testing.assert_array_equal(load(path / "g" / "x"), expected)


def test_narrow_floats_in_safetensors(load, refused, tmp_path):
    arrays = {"b": A.astype(ml_dtypes.bfloat16), "h": A.astype("f2")}
    eight = {"e": A.astype(ml_dtypes.float8_e4m3fn)}
    safetensors.numpy.save_file(arrays | eight, path := tmp_path / "a.safetensors")
    for key, array in arrays.items():
        np.testing.assert_array_equal(load(path, key=key), array.astype("f4"), strict=True)
    refused(path, "type F8_E4M3", key="e")


@pytest.mark.usefixtures("small_slabs")
def test_matlab_structs_sparse_matrices_and_text(load, refused, tmp_path):
    sparse = scipy.sparse.csc_array(A * (A > 1))
    scipy.io.savemat(path := tmp_path / "a.mat", {"Problem": {"A": sparse, "name": "x"}})
    np.testing.assert_array_equal(load(path, key="Problem/A"), sparse.toarray())
    refused(path, "choose one with key=: 'Problem/A', 'Problem/name'")
    refused(path, "not numbers", key="Problem/name")
    write_matlab_73(path, {"s": np.uint16([[104, 105]])}, MATLAB_class=np.bytes_("char"))
    refused(path, "class 'char'")
    write_matlab_73(path, {"e": np.uint64([0, 3])}, MATLAB_empty=1)
    assert load(path).shape == (0, 3)
    with h5py.File(path, "a") as file:
        file["s/data"] = [1.0]
        file["s"].attrs["MATLAB_sparse"] = 3
    refused(path, "key=: 'e', 's'$")
    refused(path, "is sparse", key="s")
    path.write_text("1 2\n3 4\n")
    assert load(path).tolist() == [[1, 2], [3, 4]]


def test_a_damaged_matlab_tag_does_not_crash_scipy(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"s": {"x": np.eye(1)}})
    sound, refusals = path.read_bytes(), 0
    for at, bits in itertools.product(range(128, len(sound)), (0x08, 0x07)):
        path.write_bytes(sound[:at] + bytes([sound[at] ^ bits]) + sound[at + 1 :])
        try:
            list(open_matrix([str(path)]).blocks())
        except tw.FileFormatError:
            refusals += 1
    assert refusals > 50


def test_shards_stack(load, refused, tmp_path):
    write_hdf5(tmp_path / "x-1.h5", {"x": A[:9], "y": A})
    np.savez(tmp_path / "x-2.npz", x=A[9:], y=A)
    np.testing.assert_array_equal(load(tmp_path / "x-*", key="x"), A)
    (text := tmp_path / "x-3.csv").write_text("1,2\n")
    refused(text, "leave out key=", key="x")
    with pytest.raises(tw.FileFormatError, match="cannot be stacked with text"):
        load(tmp_path / "x-*")


def test_a_file_that_is_replaced_meanwhile(tmp_path):
    write_hdf5(path := tmp_path / "a.h5", {"x": A})
    source = open_matrix([str(path)])
    write_hdf5(tmp_path / "b.h5", {"x": -A})
    os.replace(tmp_path / "b.h5", path)
    with pytest.raises(tw.FileFormatError, match="changed while"):
        list(source.blocks())


@pytest.mark.usefixtures("small_slabs")
@pytest.mark.parametrize("chunks", [(37, 1), (1, 23), (5, 7), (30, 20)])
def test_each_chunk_is_read_once(load, tmp_path, monkeypatch, chunks):
    write_hdf5(tmp_path / "a.h5", {"x": A}, chunks=chunks, compression="gzip")
    read, touched = h5py.Dataset.read_direct, []

    def note(dataset, out, slices):
        touched.extend(dataset.iter_chunks(slices))
        read(dataset, out, slices)

    monkeypatch.setattr(h5py.Dataset, "read_direct", note)
    np.testing.assert_array_equal(load(tmp_path / "a.h5"), A)
    assert len(touched) == -(-37 // chunks[0]) * -(-23 // chunks[1])


@pytest.mark.parametrize("name", ["packed.npz", "columns.h5", "columns.zarr", "a.safetensors"])
def test_memory_is_bounded(tmp_path, monkeypatch, name):
    for module in npy, sliced:
        monkeypatch.setattr(module, "SLAB_BYTES", 1 << 19)
    arrays, path = {"x": np.ones((1 << 16, 64))}, tmp_path / name
    if name.startswith("columns"):
        (write_hdf5 if name.endswith("h5") else write_zarr)(path, arrays, chunks=(1 << 16, 1))
    else:
        WRITERS[name](path, arrays)
    source = open_matrix([str(path)])
    tracemalloc.start()
    try:
        total = sum(block.sum() for _, _, block in source.blocks())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert total == arrays["x"].size
    assert peak < arrays["x"].nbytes / 3
