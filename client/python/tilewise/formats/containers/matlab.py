"""Reads MATLAB's .mat files: up to version 7 through SciPy, and 7.3 as HDF5."""

from contextlib import nullcontext
from typing import Any

import numpy as np

from tilewise.errors import FileFormatError
from tilewise.formats.base import MatrixSource, open_regular
from tilewise.formats.containers.common import Format, choose_key, label_of
from tilewise.formats.containers.hdf5 import open_hdf5
from tilewise.formats.containers.matlab_variables import HEADER_BYTES, Variables
from tilewise.formats.sliced import array_source, matrix_dtype, sliced_source, transposed

_MATLAB = Format("a MATLAB file", "mat")
# How the header ends, in either byte order.
_HDF5_VERSIONS = (b"\0\2IM", b"\2\0MI")


def open_matlab(path: str, key: str | None) -> MatrixSource:
    """A key such as "Problem/A" is a field of a struct. SciPy reads a variable only whole."""
    with open_regular(path) as file:
        if (header := file.read(HEADER_BYTES)).endswith(_HDF5_VERSIONS):
            return open_hdf5(path, key)
        io = _MATLAB.library(path, "scipy.io")
        wanted, *fields = (key or "").strip("/").split("/")
        with _MATLAB.errors(path):
            if 0 in header[:4]:  # Version 4 has no header.
                name = choose_key(path, wanted or None, [name for name, *_ in io.whosmat(file)])
                found = io.loadmat(file, variable_names=[name], spmatrix=False)
            else:
                variables = Variables(file, header)
                name = choose_key(path, wanted or None, variables.offsets)
                found = io.loadmat(variables.file_of(name), spmatrix=False)
            # SciPy gives an object no name.
            value = found.get(name, np.empty(0, object))
            return _source(label_of(path, key or name), _field(path, value, name, fields))


def _field(path: str, value: Any, name: str, fields: list[str]) -> Any:
    if (known := value.dtype.names) is None or type(value) is not np.ndarray or value.size != 1:
        if fields:
            raise FileFormatError(f"{label_of(path, name)}: is not a single struct")
        return value
    keys = [f"{name}/{field}" for field in known]
    key = choose_key(path, f"{name}/{fields[0]}" if fields else None, keys)
    return _field(path, value[known[keys.index(key)]].item(), key, fields[1:])


def _source(label: str, value: Any) -> MatrixSource:
    if value.dtype.kind in "OUV":
        raise FileFormatError(f"{label}: holds text, cells, structs or objects, not numbers")
    if not hasattr(value, "tocsc"):
        return array_source(label, value)
    sparse = value.tocsc()
    sparse.check_format()  # SciPy would write wherever a damaged index points.
    dtype = matrix_dtype(label, sparse.dtype)
    slicer = nullcontext(lambda slices: sparse[slices[::-1]].toarray(order="F").T)
    return transposed(sliced_source(label, dtype, sparse.shape[::-1], None, lambda: slicer))
