"""The formats that hold arrays by name, each read through a library that is an optional extra."""

import os
from collections.abc import Callable

from tilewise.formats.base import MatrixSource, open_regular
from tilewise.formats.containers import hdf5, matlab, npz, safetensors, zarr
from tilewise.formats.containers.common import Writer

#: Takes a path, and the key of the array if one was given.
type Opener = Callable[[str, str | None], MatrixSource]

WRITERS: dict[str, Writer] = {
    ".h5": hdf5.write_hdf5,
    ".hdf5": hdf5.write_hdf5,
    ".safetensors": safetensors.write_safetensors,
    ".zarr": zarr.write_zarr,
}


def opener_for(path: str) -> Opener | None:
    """What opens the file or folder, if it is of one of these formats."""
    suffix = suffix_of(path)
    if os.path.isdir(path):
        return zarr.open_zarr if suffix == ".zarr" or zarr.is_node(path) else None
    with open_regular(path) as file:
        start = file.read(16)
    if start.startswith(hdf5.MAGICS) or suffix in (".h5", ".hdf5", ".nc"):
        return hdf5.open_hdf5
    # Version 4 starts with a small integer. Octave also calls its text files .mat.
    if suffix == ".mat" and (start.startswith(b"MATLAB") or 0 in start[:4]):
        return matlab.open_matlab
    return {".npz": npz.open_npz, ".safetensors": safetensors.open_safetensors}.get(suffix)


def suffix_of(path: str) -> str:
    return os.path.splitext(path.rstrip(os.sep))[1].lower()
