"""Other libraries' arrays. It imports none of those libraries."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from tilewise.errors import ElementTypeError, FileFormatError, InvalidArgumentError
from tilewise.formats.base import Array, MatrixSource, is_from
from tilewise.formats.columns import EVERY_COLUMN, TableOptions
from tilewise.formats.containers import hdf5, zarr
from tilewise.formats.dask import open_dask
from tilewise.formats.frames import open_frame
from tilewise.formats.sliced import is_narrow, matrix_dtype, sliced_source


@contextmanager
def as_argument_errors() -> Iterator[None]:
    """The readers speak of files, but here the fault is an argument's."""
    try:
        yield
    except FileFormatError as error:
        raise InvalidArgumentError(str(error)) from None


def to_numpy(value: Any) -> Array:
    """As `np.asarray`, but also for the tensors, types and tables that it refuses or misreads."""
    if is_from(value, "torch", "Tensor"):
        return _from_torch(value)
    array = np.asarray(value)
    # Integers have no missing cells, and must stay integers to serve as indices.
    if array.dtype.kind not in "biu" and not isinstance(value, np.ndarray | np.generic | list):
        with as_argument_errors():
            if (
                frame := open_frame(f"the {type(value).__name__}", value, EVERY_COLUMN)
            ) is not None:
                return _assemble(frame)
    return array.astype(np.float32) if is_narrow(array.dtype) else array


def open_in_pieces(label: str, value: Any, table: TableOptions) -> MatrixSource | None:
    """A table, or a matrix or vector that may be larger than memory. None for anything else."""
    if isinstance(value, np.ndarray):
        return None
    if (frame := open_frame(label, value, table)) is not None:
        return frame
    if is_from(value, "h5py", "Dataset") and value.shape:
        source = _sliced(label, value, hdf5.read_unit(value))
    elif is_from(value, "zarr", "Array") and value.shape:
        source = _sliced(label, value, value.chunks, zarr.READ_THREADS)
    elif is_from(value, "dask.array", "Array") and value.shape:
        source = open_dask(label, value)
    else:
        return None
    return table.select(source, label)


def _assemble(source: MatrixSource) -> Array:
    array = np.empty(source.shape, source.dtype, order="F")
    for row, col, block in source.blocks():
        array[row : row + block.shape[0], col : col + block.shape[1]] = block
    return array[:, 0] if source.vector else array


def _from_torch(tensor: Any) -> Array:
    if str(tensor.layout) != "torch.strided":
        raise ElementTypeError("a sparse tensor is not an array; make it dense with .to_dense()")
    tensor = tensor.detach().cpu()
    # NumPy has no bfloat16, float8 or complex32.
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    elif tensor.is_complex() and tensor.element_size() < 8:
        tensor = tensor.cfloat()
    return np.asarray(tensor.numpy(force=True))


def _sliced(
    label: str, array: Any, chunk: tuple[int, ...] | None, threads: int = 1
) -> MatrixSource:
    dtype, slicer = matrix_dtype(label, array.dtype), nullcontext(array.__getitem__)
    return sliced_source(label, dtype, array.shape, chunk, lambda: slicer, threads)
