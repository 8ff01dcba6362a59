"""Turns the arguments of NumPy's functions into handles, and their results into `out`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tilewise import errors
from tilewise._graph.arrays import Arrays
from tilewise._matrix.device import Device
from tilewise._matrix.matrix import Matrix
from tilewise._transport.elements import Array, as_array, stored_dtype

Axes = int | tuple[int, ...] | None
Out = Matrix | Array | None


def device_of(*values: object) -> Device:
    """That of the first handle among the values, or in their lists and tuples."""
    for found in _handles_in(values):
        return found.device
    raise errors.ElementTypeError("no argument is a handle; upload one, or give device=session")


def handles(*values: object) -> list[Matrix]:
    """Each value as a handle, on the device of the first that is one."""
    device = device_of(*values)
    return [handle(value, device) for value in values]


def handle(value: object, device: Device, dtype: DTypeLike | None = None) -> Matrix:
    """A handle as it is. A number, a list or an array goes to the pool, and integers stay so."""
    if isinstance(value, Matrix):
        value._node.check_owner(device._graph)
        return value if dtype is None or value.dtype == dtype else value.astype(dtype)
    array = as_array(value)
    node = Arrays(device._graph).node(array, stored_dtype(np.dtype(dtype or array.dtype)))
    return Matrix(node).copy()


def into(out: Out, result: Matrix) -> Any:
    """The result, or `out` once it holds the result."""
    if out is None:
        return result
    if out.shape != result.shape:
        raise errors.InvalidArgumentError(
            f"out has shape {out.shape} but the result has shape {result.shape}"
        )
    out[...] = result
    return out


def _handles_in(values: Iterable[object]) -> Iterable[Matrix]:
    for value in values:
        if isinstance(value, Matrix):
            yield value
        elif isinstance(value, list | tuple):
            yield from _handles_in(value)
