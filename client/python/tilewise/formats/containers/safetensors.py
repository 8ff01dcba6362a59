"""Reads safetensors through its library. Writes it directly, as the library needs whole arrays."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from tilewise.errors import ElementTypeError, FileFormatError, InvalidArgumentError
from tilewise.formats.base import (
    BLOCK_BYTES,
    Array,
    MatrixSource,
    changed,
    open_regular,
    version_of,
)
from tilewise.formats.containers.common import (
    DEFAULT_KEY,
    Format,
    Output,
    choose_key,
    has_contents,
    label_of,
    unchanged,
)
from tilewise.formats.pending_file import pending_file
from tilewise.formats.sliced import Slicer, Slices, sliced_source

_SAFETENSORS = Format("safetensors", "safetensors")
_METADATA = "__metadata__"
_WRITTEN_TYPES = {"f": "F32", "d": "F64", "F": "C64"}
_READ_AS = {
    **dict.fromkeys(["BF16", "F16", "F32"], "f"),
    **dict.fromkeys(["F64", "BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64"], "d"),
    "C64": "F",
}


@contextmanager
def _open(path: str) -> Iterator[Any]:
    library = _SAFETENSORS.library(path, "safetensors")
    with open_regular(path), _SAFETENSORS.errors(path), library.safe_open(path, "numpy") as file:
        yield file


def open_safetensors(path: str, key: str | None) -> MatrixSource:
    version = version_of(path)
    with _open(path) as file:
        name = choose_key(path, key, file.keys())
        tensor = file.get_slice(name)
        label, stored, shape = label_of(path, name), tensor.get_dtype(), tuple(tensor.get_shape())
    if stored not in _READ_AS:
        raise FileFormatError(
            f"{label}: holds elements of type {stored}; the types that can be read are "
            f"{', '.join(_READ_AS)}"
        )
    if stored == "BF16":
        _SAFETENSORS.library(path, "ml_dtypes")  # It teaches NumPy the type.

    def read(slices: Slices) -> Any:
        # The library maps the file, and the pages count towards the process's size until it closes.
        with _open(path) as file:
            return file.get_slice(name)[slices]

    @contextmanager
    def open_slicer() -> Iterator[Slicer]:
        with unchanged(path, version):
            yield read

    return sliced_source(label, np.dtype(_READ_AS[stored]), shape, None, open_slicer)


def _read_header(path: str) -> tuple[dict[str, Any], int]:
    """The header, once the library has checked it, and where the elements start."""
    with _open(path), open_regular(path) as file:
        return json.loads(file.read(int.from_bytes(file.read(8), "little"))), file.tell()


def _copy(path: str, ranges: list[range], copy: BinaryIO) -> None:
    with open_regular(path) as file:
        for part in ranges:
            file.seek(part.start)
            for offset in part[::BLOCK_BYTES]:
                size = min(BLOCK_BYTES, part.stop - offset)
                if copy.write(file.read(size)) != size:
                    raise changed(path)


@contextmanager
def write_safetensors(output: Output) -> Iterator[Callable[[Array], int]]:
    """The other tensors of an existing file are copied into the new one."""
    path = output.path
    if output.dtype.char not in _WRITTEN_TYPES:
        raise ElementTypeError(f"{path}: safetensors has no {output.dtype}; use .h5, .zarr or .npy")
    if output.key == _METADATA:
        raise InvalidArgumentError(f"{path}: safetensors keeps the key {_METADATA!r} for itself")
    with pending_file(path, output.nbytes, keeps_contents=True) as file:
        old, start = _read_header(path) if has_contents(path) else ({}, 0)
        header = {_METADATA: old.pop(_METADATA)} if _METADATA in old else {}
        output.check_key_beside(old)
        key = DEFAULT_KEY if output.key is None else output.key
        old[key] = {
            "dtype": _WRITTEN_TYPES[output.dtype.char],
            "shape": output.shape,
            "data_offsets": [0, output.nbytes],
        }
        # The format allows no gaps, so the widest elements go first to keep each tensor aligned.
        order = sorted(old, key=lambda name: -_element_bytes(old[name]))
        end, ranges = 0, []
        for name in order:
            first, stop = old[name]["data_offsets"]
            header[name] = {**old[name], "data_offsets": [end, end := end + stop - first]}
            ranges.append(range(start + first, start + stop))
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 8)
        file.write(len(text).to_bytes(8, "little") + text)
        place = order.index(key)
        if before := ranges[:place]:
            _copy(path, before, file)
        yield lambda band: file.write(band.data)
        if after := ranges[place + 1 :]:
            _copy(path, after, file)


def _element_bytes(entry: dict[str, Any]) -> float:
    first, stop = entry["data_offsets"]
    return float((stop - first) / max(1, math.prod(entry["shape"])))
