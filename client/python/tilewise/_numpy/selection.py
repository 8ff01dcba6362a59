"""Choosing and replacing elements by position or by a condition."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._graph import indexing
from tilewise._graph.node import Node
from tilewise._matrix import keys
from tilewise._matrix.dispatch import implements
from tilewise._matrix.handle import as_value, check_output
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import creation, manipulation, reductions
from tilewise._numpy.arguments import (
    ABSENT,
    Out,
    along,
    device_of,
    elementwise,
    first,
    handle,
    handles,
    into,
)
from tilewise._transport.elements import stored_dtype
from tilewise._transport.options import checked_axis


@implements(np.where)
def where(condition: ArrayLike, x: Any = ABSENT, y: Any = ABSENT, /) -> Any:
    if x is ABSENT and y is ABSENT:
        return nonzero(first(condition))
    if x is ABSENT or y is ABSENT:
        raise errors.InvalidArgumentError("give both x and y, or neither")
    return elementwise("where", condition, x, y)


@implements(np.nonzero)
def nonzero(a: Matrix) -> tuple[Matrix, ...]:
    if not a.ndim:
        raise errors.InvalidArgumentError("a single number has no positions; use a[None]")
    return tuple(map(Matrix, keys.mask_positions(a._graph, a._node)))


@implements(np.flatnonzero)
def flatnonzero(a: Matrix) -> Matrix:
    return Matrix(indexing.nonzero(a._node))


@implements(np.take)
def take(
    a: ArrayLike, indices: Any, axis: int | None = None, out: Out = None, mode: str = "raise"
) -> Matrix:
    x = first(a, indices, out)
    if axis is None or not x.ndim:
        x, axis = x._in_shape((x.size,)), axis or 0
    axis = checked_axis(axis, x.shape)
    chosen = x[along(axis, _positions(indices, x.shape[axis], mode))]
    return into(out, chosen if chosen._region is None else chosen.copy())


@implements(np.take_along_axis)
def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: int | None = -1) -> Matrix:
    x, positions = handles(arr, indices)
    if axis is None:
        x, axis = manipulation.ravel(x), 0
    axis = checked_axis(axis, x.shape)
    if positions.dtype.kind != "i":
        raise errors.IndexingError(f"the indices are {positions.dtype}; they must be integers")
    if positions.ndim != x.ndim:
        raise errors.InvalidArgumentError(
            f"the indices have shape {positions.shape}, but must be {x.ndim}-D as the array is"
        )
    if x.ndim == 1:
        return x[positions]
    lines = creation.count_to(x.device, x.shape[1 - axis])
    return x[lines[:, None], positions] if axis else x[positions, lines]


@implements(np.compress)
def compress(condition: ArrayLike, a: ArrayLike, axis: Any = None, out: Out = None) -> Matrix:
    mask = first(condition, a, out)
    if mask.ndim != 1:
        raise errors.InvalidArgumentError(f"the condition has shape {mask.shape}; give a vector")
    return take(a, flatnonzero(mask), axis, out)


@implements(np.put)
def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    x = first(a, ind, v)
    x.flat[_positions(ind, x.size, mode)] = v
    if x is not a:
        into(a, x)


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: str = "same_kind", where: Any = True) -> None:
    is_number = type(src) in (bool, int, float, complex)
    device = device_of(dst, src, where)
    source = handle(
        src, device, stored_dtype(np.result_type(dst.dtype, src)) if is_number else None
    )
    check_output("copyto", source, dst, casting)
    store(dst, source, where)


def store(out: Any, values: Matrix, where: Any) -> None:
    """Broadcasts the values into the elements of a handle or an array that `where` chooses."""
    if not isinstance(out, Matrix):
        np.copyto(out, values.numpy(), "unsafe", where if where is True else np.asarray(where))
    elif where is True:
        out[...] = values
    else:
        with out._graph.lock_for_writes():
            mask = reductions.checked_mask(where, out)
            out[...] = elementwise("where", mask, handle(values, out.device, out.dtype), out)


def _positions(indices: Any, size: int, mode: str) -> Any:
    """As a key. Here NumPy takes truths as the integers 0 and 1."""
    if mode not in ("raise", "wrap", "clip"):
        raise errors.InvalidArgumentError(f"the mode {mode!r} is not 'raise', 'wrap' or 'clip'")
    value = as_value(indices)
    if value.dtype.kind in "fc" and value.size:
        raise errors.ElementTypeError(f"the indices are {value.dtype}; they must be integers")
    positions = Matrix(value) if isinstance(value, Node) else value
    positions = positions.astype(int, copy=False)
    if mode == "raise" or not size:
        return positions
    return positions % size if mode == "wrap" else positions.clip(0, size - 1)
