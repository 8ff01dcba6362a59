"""Reads and writes Zarr, versions 2 and 3, in a local folder."""

import base64
import itertools
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from tilewise.errors import FileFormatError, InvalidArgumentError
from tilewise.formats.base import Array, MatrixSource, version_of
from tilewise.formats.containers.common import (
    Format,
    Output,
    choose_key,
    label_of,
    listed,
    no_such_array,
    unchanged,
)
from tilewise.formats.containers.packing import Packing
from tilewise.formats.pending_file import pending_folder
from tilewise.formats.sliced import Slicer, Slices, sliced_source

#: Zarr waits for the last chunk of a slice, so several slices are read at once.
READ_THREADS = 4

_ZARR = Format("Zarr", "zarr")
_CHUNKS_IN_A_BAND = 8
_MIN_CHUNK_COLUMNS = 256
_CHECKED_ZSTD = {"name": "zstd", "configuration": {"level": 0, "checksum": True}}


def is_node(folder: str | Path) -> bool:
    """Whether the folder is an array or a group."""
    return any(Path(folder, name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def _open(path: str | Path) -> Any:
    # Zarr takes a `Path` for a local folder, where text could be a URL. A group's consolidated
    # metadata may be out of date.
    zarr = _ZARR.library(str(path), "zarr")
    if not is_node(path):
        raise FileFormatError(f"{path}: is not Zarr: it has no zarr.json, .zarray or .zgroup")
    with _ZARR.errors(str(path)):
        try:
            return zarr.open_array(Path(path), mode="r")
        except (zarr.errors.NodeTypeValidationError, FileNotFoundError):
            return zarr.open_group(Path(path), mode="r", use_consolidated=False)


def _is_array(node: Any) -> bool:
    return hasattr(node, "shape")


def _names(path: str, group: Any) -> list[str]:
    with _ZARR.errors(path):
        return [name for name, node in group.members(max_depth=None) if _is_array(node)]


def _attributes(array: Any) -> dict[str, Any]:
    """With the fill value where NetCDF has it, if xarray wrote the array."""
    attributes = dict(array.attrs)
    if array.metadata.zarr_format == 2 and "_ARRAY_DIMENSIONS" in attributes:
        if array.fill_value is not None:
            attributes.setdefault("_FillValue", array.fill_value)
    elif isinstance(fill := attributes.get("_FillValue"), str | list):
        parts = [struct.unpack("<d", base64.b64decode(part))[0] for part in np.ravel(fill)]
        attributes["_FillValue"] = complex(*parts) if len(parts) == 2 else parts
    return attributes


def _check_blosc_chunks(label: str, folder: Path, array: Any, slices: Slices) -> None:
    """Blosc trusts the length in a chunk's header, and reads past the end of a truncated one."""
    spans = [
        range(part.start // size, -(-part.stop // size))
        for part, size in zip(slices, array.chunks, strict=True)
    ]
    for name in map(array.metadata.encode_chunk_key, itertools.product(*spans)):
        with suppress(FileNotFoundError), open(folder / name, "rb", buffering=0) as chunk:
            length = int.from_bytes(chunk.read(16)[12:], "little")
            if os.fstat(chunk.fileno()).st_size < max(length, 16):
                raise FileFormatError(f"{label}: its chunk {name} is truncated")


def open_zarr(path: str, key: str | None) -> MatrixSource:
    array, name = _open(path), ""
    if not _is_array(array):
        name = choose_key(path, None, _names(path, array)) if key is None else key.strip("/")
        with _ZARR.errors(path):
            group, array = array, array.get(name)
        if not _is_array(array):
            raise no_such_array(path, name, _names(path, group))
    elif key is not None:
        raise FileFormatError(f"{path}: is one array with no name; leave out key=")
    label, folder = label_of(path, name), Path(path, name)
    version = version_of(folder)
    with _ZARR.errors(path):
        # Any array may name Python's pickle as a codec, which would run the code in its chunks.
        if "pickle" in repr([array.filters, array.serializer, array.compressors]).lower():
            raise FileFormatError(f"{label}: is pickled, and Tilewise never unpickles")
        packing, chunks = Packing(label, array.dtype, _attributes(array)), array.chunks
        # A shard that is truncated has lost its index, which Zarr notices.
        is_blosc = not array.shards and "Blosc" in repr(array.compressors[-1:])

    def read(slices: Slices) -> Array:
        with _ZARR.errors(path):
            if is_blosc:
                _check_blosc_chunks(label, folder, array, slices)
            return packing.unpack(np.asarray(array[slices], array.dtype))

    @contextmanager
    def open_slicer() -> Iterator[Slicer]:
        with unchanged(str(folder), version):
            yield read

    return sliced_source(label, packing.dtype, array.shape, chunks, open_slicer, READ_THREADS)


def _existing_groups(output: Output, root: Path, parts: list[str]) -> list[Any]:
    """The groups that exist on the way to the array. Only another array may be in its place."""
    groups: list[Any] = []
    for count in range(len(parts) + 1):
        folder = root.joinpath(*parts[:count])
        if not folder.exists() or not any(folder.iterdir()):
            break
        node, name = _open(folder), label_of(output.path, "/".join(parts[:count]))
        if count < len(parts) and _is_array(node):
            raise InvalidArgumentError(f"{name}: is an array, so it cannot hold {output.key!r}")
        if not _is_array(node):
            if count == len(parts):
                raise InvalidArgumentError(
                    f"{name}: is a group that holds {listed(_names(name, node)) or 'no array'}; "
                    "give the key= of an array to add or to replace, or remove the group first"
                )
            groups.append(node)
    return groups


def _is_consolidated(folder: Path) -> bool:
    group = _ZARR.library(str(folder), "zarr").open_group(folder, mode="r")
    return group.metadata.consolidated_metadata is not None


@contextmanager
def write_zarr(output: Output) -> Iterator[Callable[[Array], None]]:
    """Without a key the folder is the array itself, and with one it is a group."""
    zarr, parts = _ZARR.library(output.path, "zarr"), output.key_parts()
    root = Path(os.path.realpath(output.path))
    groups = _existing_groups(output, root, parts)
    version = groups[0].metadata.zarr_format if groups else 3
    # Each band is a whole number of chunks, so none is written twice.
    rows, cols = output.band_shape
    chunks = rows, max(-(-cols // _CHUNKS_IN_A_BAND), min(cols, _MIN_CHUNK_COLUMNS))
    target = root.joinpath(*parts[: len(groups)])
    with pending_folder(output.path, Path(os.path.realpath(target))) as pending:
        array = zarr.create_array(
            pending,
            name="/".join(parts[len(groups) :]) or None,
            shape=output.shape,
            dtype=output.dtype,
            chunks=chunks[: len(output.shape)],
            compressors=_CHECKED_ZSTD if version == 3 else "auto",
            zarr_format=version,
            config={"write_empty_chunks": True},
        )
        yield output.assigner(array)
    for folder in (root.joinpath(*parts[:count]) for count in reversed(range(len(groups)))):
        if _is_consolidated(folder):
            zarr.consolidate_metadata(folder)
