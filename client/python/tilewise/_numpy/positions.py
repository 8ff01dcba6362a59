"""Arrays of positions, choices by condition, and operations on sets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._matrix.dispatch import implements
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import creation, manipulation, reductions, selection, sorting
from tilewise._numpy.arguments import common_type, device_of, elementwise, handle, handles, integers
from tilewise._transport.elements import check_dimensions
from tilewise._transport.options import checked_axis


@implements(np.argwhere)
def argwhere(a: Matrix) -> Matrix:
    if not a.ndim:
        return creation.zeros((int(bool(a)), 0), int, device=a.device)
    return manipulation.stack(selection.nonzero(a), 1)


@implements(np.ix_)
def ix_(*args: ArrayLike) -> tuple[Matrix, ...]:
    check_dimensions("the mesh", len(args))
    lines = handles(*args)
    if any(line.ndim != 1 for line in lines):
        raise errors.InvalidArgumentError("ix_ takes vectors")
    lines = [selection.flatnonzero(x) if x.dtype.kind == "b" else x for x in lines]
    lines = [x if x.size else x.astype(int) for x in lines]  # An empty list arrives as floats.
    return (lines[0][:, None], lines[1][None]) if len(lines) == 2 else (lines[0],)


@implements(np.unravel_index)
def unravel_index(indices: Matrix, shape: Any, order: str = "C") -> tuple[Matrix, ...]:
    steps, total = _steps(shape, order)
    _check_within(indices, total)
    return tuple(indices // step % size for step, size in steps)


@implements(np.ravel_multi_index)
def ravel_multi_index(multi_index: Any, dims: Any, *, order: str = "C") -> Matrix:
    steps, _ = _steps(dims, order)
    coordinates = handles(*multi_index)
    if len(coordinates) != len(steps):
        raise errors.InvalidArgumentError(f"the shape {dims} needs {len(steps)} arrays of indices")
    result = handle(0, coordinates[0].device)
    for coordinate, (step, size) in zip(coordinates, steps, strict=True):
        _check_within(coordinate, size)
        result = result + coordinate * step
    return result


@implements(np.partition)
def partition(a: Matrix, kth: Any, axis: int | None = -1) -> Matrix:
    """A sorted array is partitioned at every place."""
    _check_ranks(a, kth, axis)
    return sorting.sort(a, axis)


@implements(np.argpartition)
def argpartition(a: Matrix, kth: Any, axis: int | None = -1) -> Matrix:
    _check_ranks(a, kth, axis)
    return sorting.argsort(a, axis)


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: ArrayLike, values: ArrayLike, axis: int | None) -> None:
    if not isinstance(arr, Matrix):  # An array as the destination asks for a download.
        return np.put_along_axis(arr, np.asarray(indices), np.asarray(values), axis)
    positions = handle(indices, arr.device)
    if positions.dtype.kind != "i":
        raise errors.IndexingError(f"the indices are {positions.dtype}; they must be integers")
    if positions.ndim != (1 if axis is None else arr.ndim):
        raise errors.InvalidArgumentError(
            f"the indices have shape {positions.shape}, but need the array's dimensions"
        )
    axis = None if axis is None else checked_axis(axis, arr.shape)
    if axis is None or arr.ndim == 1:
        arr.flat[positions] = manipulation.broadcast_to(handle(values, arr.device), positions.shape)
    else:
        lines = creation.count_to(arr.device, arr.shape[1 - axis])
        arr[(lines[:, None], positions) if axis else (positions, lines)] = values
    return None


@implements(np.extract)
def extract(condition: ArrayLike, arr: ArrayLike) -> Matrix:
    mask, x = handles(condition, arr)
    return selection.take(x, selection.flatnonzero(mask))


@implements(np.select)
def select(condlist: Sequence[ArrayLike], choicelist: Sequence[Any], default: Any = 0) -> Matrix:
    if len(condlist) != len(choicelist):
        raise errors.InvalidArgumentError(
            f"there are {len(condlist)} conditions but {len(choicelist)} choices"
        )
    device = device_of(condlist, choicelist, default)
    result = handle(default, device, common_type(*choicelist, default))
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=True):
        if (mask := handle(condition, device)).dtype.kind != "b":
            raise errors.ElementTypeError(f"a condition is {mask.dtype}; it must be bool")
        result = elementwise("where", mask, choice, result)
    return result


@implements(np.union1d)
def union1d(ar1: ArrayLike, ar2: ArrayLike) -> Matrix:
    result: Matrix = sorting.unique(manipulation.concatenate([ar1, ar2], None))
    return result


@implements(np.intersect1d)
def intersect1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Matrix:
    x, y = handles(ar1, ar2)
    values = sorting.unique(x).astype(np.result_type(x.dtype, y.dtype), copy=False)
    return extract(sorting.isin(values, y), values)


@implements(np.setdiff1d)
def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Matrix:
    x, y = handles(ar1, ar2)
    values = x if assume_unique else sorting.unique(x)
    return extract(sorting.isin(values, y, invert=True), values)


@implements(np.setxor1d)
def setxor1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Matrix:
    return sorting.sort(manipulation.concatenate([setdiff1d(ar1, ar2), setdiff1d(ar2, ar1)]))


def _steps(shape: Any, order: str) -> tuple[list[tuple[int, int]], int]:
    """The step and the size of each axis of a flattened array, and its length."""
    if order not in ("C", "F"):
        raise errors.InvalidArgumentError(f"the order is {order!r}; it must be 'C' or 'F'")
    fastest_first = slice(None, None, -1 if order == "C" else 1)
    steps, total = [], 1
    for size in integers("a size", shape)[fastest_first]:
        steps.append((total, size))
        total *= size
    return steps[fastest_first], total


def _check_within(indices: Matrix, size: int) -> None:
    if indices.dtype.kind not in "bi":
        raise errors.ElementTypeError(f"the indices are {indices.dtype}; they must be integers")
    if reductions.any((indices < 0) | (indices >= size)):
        raise errors.InvalidArgumentError(f"an index is negative, or not below {size}")


def _check_ranks(a: Matrix, kth: Any, axis: int | None) -> None:
    size = a.size if axis is None else a.shape[checked_axis(axis, a.shape)]
    for rank in integers("kth", kth):
        if size and not -size <= rank < size:
            raise errors.InvalidArgumentError(f"kth is {rank}, outside an axis of size {size}")
