"""Reads and writes HDF5 through h5py. NetCDF-4 and MATLAB 7.3 files are HDF5 files."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from tilewise.errors import FileAccessError, FileFormatError, InvalidArgumentError
from tilewise.formats.base import Array, MatrixSource, open_regular, version_of
from tilewise.formats.containers.common import (
    DEFAULT_KEY,
    Format,
    Output,
    choose_key,
    has_contents,
    label_of,
    no_such_array,
    unchanged,
)
from tilewise.formats.containers.packing import Packing, text_of
from tilewise.formats.pending_file import pending_file
from tilewise.formats.sliced import (
    SLAB_BYTES,
    Slicer,
    Slices,
    array_source,
    sliced_source,
    transposed,
)

_NETCDF3_MAGICS = (b"CDF\x01", b"CDF\x02", b"CDF\x05")
#: NetCDF-3 is among them so that its error can say what it is.
MAGICS = (b"\x89HDF\r\n\x1a\n", *_NETCDF3_MAGICS)

_HDF5 = Format("HDF5", "hdf5")
_MAX_SOFT_LINKS = 16
_SIEVE_BYTES = 4096
_MATLAB_NUMBERS = {
    "double": "f8",
    "single": "f4",
    "logical": "u1",
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
_COMPLEX_FIELDS = (("real", "imag"), ("r", "i"), ("re", "im"))


@contextmanager
def _open(path: str) -> Iterator[Any]:
    with open_regular(path) as file:
        if file.read(4) in _NETCDF3_MAGICS:
            raise FileFormatError(f"{path}: is NetCDF-3; convert it with `nccopy -k nc4`")
    h5py = _HDF5.library(path, "h5py")
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    # A chunk that does not fit in the cache is read in as many pieces as it has rows.
    elements, slots, _, eviction = access.get_cache()
    access.set_cache(elements, slots, SLAB_BYTES, eviction)
    # Each part of a row that fits in this buffer is copied once more.
    access.set_sieve_buf_size(_SIEVE_BYTES)
    with (
        _HDF5.errors(path),
        h5py.File(h5py.h5f.open(os.fsencode(path), h5py.h5f.ACC_RDONLY, access)) as file,
    ):
        yield file


def _is_dataset(item: Any) -> bool:
    return hasattr(item, "shape")


def _names(path: str, file: Any) -> list[str]:
    """The arrays, without those that NetCDF and MATLAB keep for themselves. It follows no link."""
    h5py = _HDF5.library(path, "h5py")
    names: list[str] = []

    def visit(name: str, link: Any) -> None:
        is_here = isinstance(link, h5py.HardLink)
        if isinstance(link, h5py.ExternalLink) or (is_here and _is_variable(file[name])):
            names.append(name)

    file.visititems_links(visit)
    return names


def _is_variable(item: Any) -> bool:
    if item.name.startswith(("/#refs#", "/#subsystem#")) or "MATLAB_sparse" in item.parent.attrs:
        return False
    dimension = text_of(item.attrs.get("NAME")).startswith("This is a netCDF dimension but not")
    return (_is_dataset(item) and not dimension) or "MATLAB_sparse" in item.attrs


def _find(path: str, file: Any, key: str) -> Any:
    """The item at `key`, or None. h5py would follow a link into another file."""
    h5py = _HDF5.library(path, "h5py")
    item, parts, followed = file, key.split("/"), 0
    while parts:
        if (part := parts.pop(0)) in ("", "."):
            continue
        link = item.get(part, getlink=True) if isinstance(item, h5py.Group) else None
        if isinstance(link, h5py.ExternalLink):
            raise _elsewhere(label_of(path, key), link.filename)
        if isinstance(link, h5py.HardLink):
            item = item[part]
        elif link is None or (followed := followed + 1) > _MAX_SOFT_LINKS:
            return None
        else:
            item = file if link.path.startswith("/") else item
            parts[:0] = link.path.split("/")
    return item


def _elsewhere(label: str, other: str) -> FileFormatError:
    return FileFormatError(
        f"{label}: takes its elements from {other!r}, which load does not follow; if you trust the "
        "file, open the dataset with h5py and pass it to upload"
    )


def _check_storage(label: str, dataset: Any) -> None:
    if dataset.external:
        raise _elsewhere(label, dataset.external[0][0])
    if dataset.is_virtual:
        raise _elsewhere(label, next((part.file_name for part in dataset.virtual_sources()), "."))
    if dataset.shape is None:
        raise FileFormatError(f"{label}: has no shape and no elements")


def _check_filters(label: str, dataset: Any) -> None:
    """Explains a failed read, if the cause is a compressor that HDF5 does not have."""
    properties = dataset.id.get_create_plist()
    for number, *_ in map(properties.get_filter, range(properties.get_nfilters())):
        if not _HDF5.library(label, "h5py").h5z.filter_avail(number):
            raise FileFormatError(
                f"{label}: needs HDF5's filter {number}; `import hdf5plugin` adds the common ones"
            )


def read_unit(dataset: Any) -> tuple[int, ...] | None:
    """The shape that is best read whole: a chunk, or some rows of a large and unfiltered one."""
    chunk: tuple[int, ...] | None = dataset.chunks
    if not chunk or dataset.id.get_create_plist().get_nfilters():
        return chunk
    rows, cols, *_ = *chunk, 1
    return min(rows, max(1, SLAB_BYTES // dataset.dtype.itemsize // cols)), cols


def _as_complex(stored: Array) -> Array:
    """Joins the two fields of a compound type. Any other array stays as it is."""
    if (fields := stored.dtype.names) not in _COMPLEX_FIELDS:
        return stored
    real, imag = (stored[field] for field in fields)
    values = np.empty(stored.shape, np.complex64 if real.dtype.char in "ef" else np.complex128)
    values.real, values.imag = real, imag
    return values


def open_hdf5(path: str, key: str | None) -> MatrixSource:
    version = version_of(path)
    with _open(path) as file:
        name = choose_key(path, None, _names(path, file)) if key is None else key
        label, dataset = label_of(path, name), _find(path, file, name)
        if dataset is not None and "MATLAB_sparse" in dataset.attrs:
            raise FileFormatError(f"{label}: is sparse; save it with -v7, or save full() of it")
        if not _is_dataset(dataset):
            raise no_such_array(path, name, _names(path, file))
        _check_storage(label, dataset)
        matlab_class = text_of(dataset.attrs.get("MATLAB_class"))
        if matlab_class and matlab_class not in _MATLAB_NUMBERS:
            raise FileFormatError(f"{label}: is of MATLAB's class {matlab_class!r}, not numbers")
        if matlab_class and dataset.attrs.get("MATLAB_empty"):
            # Its sizes stand in place of its elements.
            sizes = dataset[:32].tolist()
            if 0 not in sizes:
                raise FileFormatError(f"{label}: is marked as empty, but has the sizes {sizes}")
            return array_source(label, np.empty(sizes, _MATLAB_NUMBERS[matlab_class]))
        netcdf = "_NCProperties" in file.attrs or "_Netcdf4Coordinates" in dataset.attrs
        stored = _as_complex(np.empty(0, dataset.dtype)).dtype
        packing = Packing(label, stored, dataset.attrs, netcdf)
        shape, unit = dataset.shape, read_unit(dataset)

    @contextmanager
    def open_slicer() -> Iterator[Slicer]:
        with unchanged(path, version), _open(path) as file:
            dataset = _find(path, file, name)
            # Without a fill value, HDF5 leaves the elements that were never written as they are.
            allocate = np.zeros if dataset.id.get_offset() is None else np.empty

            def read(slices: Slices) -> Array:
                stored = allocate([part.stop - part.start for part in slices], dataset.dtype)
                try:
                    dataset.read_direct(stored, slices)
                except OSError:
                    _check_filters(label, dataset)
                    raise
                return packing.unpack(_as_complex(stored))

            yield read

    source = sliced_source(label, packing.dtype, shape, unit, open_slicer)
    # MATLAB stores columns, and HDF5 takes them for rows.
    return transposed(source) if matlab_class and len(shape) == 2 else source


def _check_place(output: Output, parts: list[str]) -> None:
    """Only another array may be in the place of the new one."""
    with _open(output.path) as file:
        output.check_key_beside(_names(output.path, file))
        for count in range(1, len(parts) + 1):
            name = "/".join(parts[:count])
            item = _find(output.path, file, name)
            if item is not None and _is_dataset(item) != (count == len(parts)):
                raise InvalidArgumentError(
                    f"{output.path}: {name!r} is {'an array' if _is_dataset(item) else 'a group'}, "
                    f"so no array can be saved as {'/'.join(parts)!r}"
                )


def _copy(path: str, copy: BinaryIO) -> None:
    with open_regular(path) as file:
        # HDF5 holds this lock while it writes. Some file systems have no locks.
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FileAccessError(f"{path}: is open for writing; close it first") from None
        except OSError:
            pass
        shutil.copyfileobj(file, copy)
    copy.flush()


@contextmanager
def write_hdf5(output: Output) -> Iterator[Callable[[Array], None]]:
    """An existing file is copied and then changed, since HDF5 cannot undo a half-made change."""
    path, h5py = output.path, _HDF5.library(output.path, "h5py")
    key = "/".join(parts := output.key_parts() or [DEFAULT_KEY])
    with pending_file(path, output.nbytes, keeps_contents=True) as pending:
        if exists := has_contents(path):
            _check_place(output, parts)
            _copy(path, pending)
        with h5py.File(pending.name, "r+" if exists else "w") as file:
            if key in file:
                del file[key]
            yield output.assigner(file.create_dataset(key, output.shape, output.dtype))
