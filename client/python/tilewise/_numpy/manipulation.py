"""Other shapes and orders of the same elements. Each is a view where NumPy's is."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tilewise import errors
from tilewise._graph import indexing
from tilewise._graph.elementwise import broadcast
from tilewise._matrix.dispatch import implements, in_numpy
from tilewise._matrix.handle import check_broadcast, check_one_shape
from tilewise._matrix.matrix import Matrix
from tilewise._numpy.arguments import (
    Axes,
    Out,
    along,
    checked_axes,
    checked_shape,
    device_of,
    first,
    handle,
    handles,
    integers,
    into,
)
from tilewise._transport.elements import any_checked_dtype, check_dimensions
from tilewise._transport.options import checked_axis, diagonal_offset


@implements(np.reshape)
def reshape(a: Matrix, /, shape: Any, order: Any = "C", *, copy: bool | None = None) -> Matrix:
    sizes = _filled_in(integers("a size", shape), a.size)
    if _is_by_columns(a, order):
        return reshape(a.T, sizes[::-1], copy=copy).T
    if copy is False and a._strides.reshape(sizes) is None:
        raise errors.InvalidArgumentError(f"this view cannot take the shape {sizes} without a copy")
    return (a._lazy_copy() if copy else a)._in_shape(sizes)


@implements(np.ravel)
def ravel(a: Matrix, order: Any = "C") -> Matrix:
    if order == "K" and a.ndim == 2:
        down, across = map(abs, a._strides.steps)
        order = "F" if 0 < down < across else "C"
    a = a.T if order != "K" and _is_by_columns(a, order) else a
    return (a if a._strides.is_contiguous else a._lazy_copy())._in_shape((a.size,))


@implements(np.transpose)
def transpose(a: Matrix, axes: Any = None) -> Matrix:
    if axes is None:
        return a.T
    if len(order := checked_axes(axes, a.shape)) != a.ndim:
        raise errors.InvalidArgumentError(f"the axes {axes} are no order of {a.ndim} dimensions")
    return a.T if order == (1, 0) else a[...]


@implements(np.matrix_transpose)
def matrix_transpose(x: Matrix, /) -> Matrix:
    return x.mT


@implements(np.swapaxes)
def swapaxes(a: Matrix, axis1: int, axis2: int) -> Matrix:
    return a[...] if checked_axis(axis1, a.shape) == checked_axis(axis2, a.shape) else a.T


@implements(np.moveaxis)
def moveaxis(a: Matrix, source: Any, destination: Any) -> Matrix:
    old, new = checked_axes(source, a.shape), checked_axes(destination, a.shape)
    if len(old) != len(new):
        raise errors.InvalidArgumentError("source and destination must name as many axes")
    return a[...] if old == new else a.T


@implements(np.squeeze)
def squeeze(a: Matrix, axis: Axes = None) -> Matrix:
    ones = {position for position, size in enumerate(a.shape) if size == 1}
    axes = ones if axis is None else set(checked_axes(axis, a.shape))
    if not axes <= ones:
        raise errors.InvalidArgumentError(f"axis {axis} of the shape {a.shape} is not of length 1")
    return a[(*[0 if position in axes else slice(None) for position in range(a.ndim)], ...)]


@implements(np.expand_dims)
def expand_dims(a: Matrix, axis: Any) -> Matrix:
    ndim = a.ndim + len(integers("an axis", axis))
    axes = checked_axes(axis, (1,) * ndim)
    return a[(*[None if position in axes else slice(None) for position in range(ndim)], ...)]


@implements(np.broadcast_to)
def broadcast_to(array: Matrix, shape: Any, subok: bool = False) -> Matrix:
    sizes = checked_shape(shape)
    check_broadcast(array.shape, sizes)
    return array._view(array._strides.broadcast(sizes), writable=False)


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: ArrayLike, subok: bool = False) -> tuple[Matrix, ...]:
    arrays = handles(*args) if args else []
    shape: tuple[int, ...] = functools.reduce(broadcast, [each.shape for each in arrays], ())
    return tuple(each if each.shape == shape else broadcast_to(each, shape) for each in arrays)


@implements(np.diagonal)
def diagonal(a: Matrix, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Matrix:
    a = transpose(a._2d("diagonal"), (axis1, axis2))
    return a._view(a._strides.diagonal(diagonal_offset(offset)), writable=False)._read_now()


@implements(np.flip)
def flip(m: Matrix, axis: Axes = None) -> Matrix:
    axes = checked_axes(axis, m.shape)
    return m[tuple(slice(None, None, -1 if each in axes else 1) for each in range(m.ndim))]


@implements(*in_numpy("unstack"))
def unstack(x: Matrix, /, *, axis: int = 0) -> tuple[Matrix, ...]:
    return tuple(moveaxis(x, axis, 0))


@implements(np.concatenate)
def concatenate(
    arrays: Any,
    /,
    axis: int | None = 0,
    out: Out = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Any = "same_kind",
) -> Matrix:
    parts = _parts(arrays, out)
    if axis is None:
        parts, axis = [ravel(part) for part in parts], 0
    shape = parts[0].shape
    if not shape:
        raise errors.InvalidArgumentError("single numbers cannot be concatenated; use stack")
    axis = checked_axis(axis, shape)
    for position, part in enumerate(parts):
        if part.ndim != len(shape) or (part.ndim == 2 and part.shape[1 - axis] != shape[1 - axis]):
            raise errors.InvalidArgumentError(
                f"part 0 has shape {shape} but part {position} has shape {part.shape}; "
                f"they may differ only along axis {axis}"
            )
    dtypes = {part.dtype for part in parts}
    target = np.result_type(*dtypes) if dtype is None else any_checked_dtype(dtype)
    for each in dtypes:
        if not np.can_cast(each, target if out is None else out.dtype, casting):
            raise errors.ElementTypeError(f"a {each} part does not fit with casting={casting!r}")
    return into(out, Matrix(indexing.concatenate([part._node for part in parts], axis, target)))


@implements(np.stack)
def stack(arrays: Any, axis: int = 0, out: Out = None, **options: Any) -> Matrix:
    parts = _parts(arrays, out)
    check_one_shape(parts)
    return concatenate([expand_dims(part, axis) for part in parts], axis, out, **options)


@implements(np.roll)
def roll(a: Matrix, shift: Any, axis: Any = None) -> Matrix:
    if axis is None:
        return roll(ravel(a), shift, 0)._in_shape(a.shape)
    totals = [0] * a.ndim
    for places, each in np.broadcast(integers("a shift", shift), integers("an axis", axis)):
        totals[checked_axis(each, a.shape)] += int(places)
    result = a
    for each, (total, size) in enumerate(zip(totals, a.shape, strict=True)):
        if size and (cut := -total % size):
            ends = [result[along(each, slice(cut, None))], result[along(each, slice(cut))]]
            result = concatenate(ends, each)
    return a._lazy_copy() if result is a else result


@implements(np.repeat)
def repeat(a: ArrayLike, repeats: Any, axis: int | None = None) -> Matrix:
    x = first(a, repeats)
    if axis is None or not x.ndim:
        x, axis = ravel(x), axis or 0
    axis = checked_axis(axis, x.shape)
    graph, size = x._graph, x.shape[axis]
    if not np.ndim(repeats):
        (times,) = checked_shape(repeats)
        return pick(x, Matrix(indexing.arange(graph, size * times)) // max(times, 1), axis)
    counts = handle(repeats, x.device)
    if counts.dtype.kind in "fc" and counts.size:
        raise errors.ElementTypeError(f"the repeats are {counts.dtype}; they must be integers")
    counts = broadcast_to(counts.astype(int), size)
    if size and counts.min() < 0:
        raise errors.InvalidArgumentError("the repeats cannot be negative")
    ends, places = indexing.scan(counts._node, 0), indexing.arange(graph, int(counts.sum()))
    return pick(x, Matrix(indexing.search_sorted(ends, places, right=True)), axis)


@implements(np.tile)
def tile(A: ArrayLike, reps: Any) -> Matrix:
    x, times = first(A, reps), checked_shape(reps)
    ndim = max(x.ndim, len(times))
    x, times = x._in_shape((1,) * (ndim - x.ndim) + x.shape), (1,) * (ndim - len(times)) + times
    shape = checked_shape([size * count for size, count in zip(x.shape, times, strict=True)])
    sides: list[indexing.Selection] = [indexing.everything(1)] * 2
    for axis, (size, total) in enumerate(zip(x.shape, shape, strict=True)):
        if size in (1, total):
            sides[axis] = indexing.Span(0, int(size > 1), total)
        else:
            sides[axis] = (Matrix(indexing.arange(x._graph, total)) % size)._node
    return Matrix(indexing.take(x._node, sides[0], sides[1], shape, pointwise=False))


def pick(x: Matrix, positions: Matrix, axis: int = 0) -> Matrix:
    """The lines at a vector of positions that are known to be in range. It does not wait."""
    sides: list[indexing.Selection] = [indexing.everything(size) for size in (*x.shape, 1)]
    sides[axis] = positions._node
    shape = tuple(side.size for side in sides[: x.ndim])
    return Matrix(indexing.take(x._node, sides[0], sides[1], shape, pointwise=False))


def _parts(arrays: Sequence[ArrayLike], out: Out) -> list[Matrix]:
    if not (given := list(arrays)):
        raise errors.InvalidArgumentError("there must be at least one array to join")
    device = device_of(given, out)
    return [handle(part, device) for part in given]


def _filled_in(sizes: tuple[int, ...], total: int) -> tuple[int, ...]:
    """With the one negative size replaced by what makes up the total."""
    check_dimensions(f"the shape {sizes}", len(sizes))
    known = [size for size in sizes if size >= 0]
    shape = sizes
    if len(known) == len(sizes) - 1 and (product := math.prod(known)):
        shape = tuple(total // product if size < 0 else size for size in sizes)
    if math.prod(shape) != total or min(shape, default=0) < 0:
        raise errors.InvalidArgumentError(f"{total} elements cannot take the shape {sizes}")
    return shape


def _is_by_columns(a: Matrix, order: Any) -> bool:
    if order not in ("C", "F", "A", None):
        raise errors.InvalidArgumentError(f"the order is {order!r}; it must be 'C', 'F' or 'A'")
    if order == "A":
        return a._strides.transpose().is_contiguous and not a._strides.is_contiguous
    return bool(order == "F")
