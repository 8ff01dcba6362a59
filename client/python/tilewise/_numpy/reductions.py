"""Sums, extremes, means and variances, and running sums."""

import builtins
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tilewise import errors
from tilewise._graph import indexing
from tilewise._graph.elementwise import reduce
from tilewise._matrix.dispatch import implements, in_numpy
from tilewise._matrix.handle import check_broadcast
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import creation, manipulation
from tilewise._numpy.arguments import (
    ABSENT,
    Axes,
    Out,
    along,
    checked_axes,
    elementwise,
    first,
    handle,
    into,
)
from tilewise._transport.options import checked_axis, integer
from tilewise.v1.elements_pb2 import Reduce

Type = DTypeLike | None


@implements(np.sum)
def sum(
    a: ArrayLike,
    axis: Axes = None,
    dtype: Type = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Matrix:
    x = masked(_typed(first(a, out, where), dtype), where, False)
    return into(out, _finished("add", _reduce(x, "SUM", axis, keepdims), initial, dtype))


@implements(np.prod)
def prod(
    a: ArrayLike,
    axis: Axes = None,
    dtype: Type = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Matrix:
    x = masked(_typed(first(a, out, where), dtype), where, True)
    return into(out, _finished("multiply", _reduce(x, "PRODUCT", axis, keepdims), initial, dtype))


def _extreme(name: str, function: str) -> Callable[..., Matrix]:
    def extreme(
        a: ArrayLike,
        axis: Axes = None,
        out: Out = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Matrix:
        x = first(a, out, where)
        if initial is None:
            if where is not True:
                raise errors.InvalidArgumentError(f"a {function} with where= needs initial= too")
            return into(out, _reduce(x, name, axis, keepdims))
        start = handle(initial, x.device, x.dtype)
        if not x.size:
            return into(out, creation.full(reduced_shape(x, axis, keepdims), start))
        found = _reduce(masked(x, where, start), name, axis, keepdims)
        return into(out, elementwise(function, found, start))

    return extreme


max = implements(np.max, np.amax)(_extreme("MAX", "maximum"))
min = implements(np.min, np.amin)(_extreme("MIN", "minimum"))


def _position_of(name: str) -> Callable[..., Matrix]:
    def position(
        a: ArrayLike, axis: int | None = None, out: Out = None, *, keepdims: bool = False
    ) -> Matrix:
        axis = None if axis is None else integer("the axis", axis)
        return into(out, _reduce(first(a, out), name, axis, keepdims))

    return position


argmax = implements(np.argmax)(_position_of("ARGMAX"))
argmin = implements(np.argmin)(_position_of("ARGMIN"))


def _truth(extreme: Callable[..., Matrix], of_nothing: bool) -> Callable[..., Matrix]:
    def truth(
        a: ArrayLike,
        axis: Axes = None,
        out: Out = None,
        keepdims: bool = False,
        *,
        where: Any = True,
    ) -> Matrix:
        x = masked(_typed(first(a, out, where), bool), where, of_nothing)
        return extreme(x, axis, out, keepdims, None if x.size else of_nothing)

    return truth


any = implements(np.any)(_truth(max, False))
all = implements(np.all)(_truth(min, True))


@implements(np.count_nonzero)
def count_nonzero(a: Matrix, axis: Axes = None, *, keepdims: bool = False) -> Matrix:
    return _reduce(_typed(a, bool), "SUM", axis, keepdims)


@implements(np.mean)
def mean(
    a: ArrayLike,
    axis: Axes = None,
    dtype: Type = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Matrix:
    x = _typed(first(a, out, where), dtype)
    if where is True:
        return into(out, _typed(_reduce(x, "MEAN", axis, keepdims), dtype))
    total = sum(_floating(x), axis, keepdims=keepdims, where=where)
    return into(out, _typed(total / _count(x, axis, keepdims, where, total), dtype))


@implements(np.var)
def var(
    a: ArrayLike,
    axis: Axes = None,
    dtype: Type = None,
    out: Out = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float | None = None,
    divisor_of_too_few: float = 0,
) -> Matrix:
    """In two passes, so that a large mean costs no digits."""
    if correction is not None and ddof != 0:
        raise errors.InvalidArgumentError("give ddof or correction, not both")
    ddof = ddof if correction is None else correction
    x = _floating(_typed(first(a, out, where, mean), dtype))
    centre = _mean(x, axis, keepdims=True, where=where) if mean is None else mean
    gaps = x - centre
    squares = (elementwise("absolute", gaps) if gaps.dtype.kind == "c" else gaps) ** 2
    del gaps  # What has no handle is never stored.
    if where is True and ddof == 0:
        return into(out, _typed(_reduce(squares, "MEAN", axis, keepdims), dtype))
    total = sum(squares, axis, keepdims=keepdims, where=where)
    del squares
    freedom = _count(x, axis, keepdims, where, total) - float(ddof)
    if where is True:
        freedom = freedom if freedom > 0 else divisor_of_too_few
    else:
        freedom = elementwise("where", freedom > 0, freedom, divisor_of_too_few)
    return into(out, _typed(total / freedom, dtype))


_mean = mean  # `var` has a parameter of that name.


@implements(np.std)
def std(
    a: ArrayLike, axis: Axes = None, dtype: Type = None, out: Out = None, *more: Any, **options: Any
) -> Matrix:
    x = first(a, out, *options.values())
    return into(out, _typed(var(x, axis, dtype, None, *more, **options).sqrt(), dtype))


@implements(np.trace)
def trace(
    a: ArrayLike,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: Type = None,
    out: Out = None,
) -> Matrix:
    x = first(a, out)._2d("trace")
    if (offset, axis1, axis2, dtype) == (0, 0, 1, None) and x.dtype.kind in "fc":
        return into(out, x._submit(Reduce(reduction="REDUCTION_TRACE"), 0))
    return sum(manipulation.diagonal(x, offset, axis1, axis2), dtype=dtype, out=out)


def _running(product: bool) -> tuple[Callable[..., Matrix], Callable[..., Matrix]]:
    def flattening(a: ArrayLike, axis: Any = None, dtype: Type = None, out: Out = None) -> Matrix:
        x = _typed(first(a, out), dtype)
        if axis is None or not x.ndim:
            x, axis = manipulation.ravel(x), axis or 0
        result = Matrix(indexing.scan(x._node, checked_axis(axis, x.shape), product))
        return into(out, _typed(result, dtype))

    def standard(
        x: ArrayLike,
        /,
        *,
        axis: int | None = None,
        dtype: Type = None,
        out: Out = None,
        include_initial: bool = False,
    ) -> Matrix:
        if axis is None and np.ndim(x) > 1:
            raise errors.InvalidArgumentError("with more than one dimension, an axis is needed")
        result = flattening(first(x, out), axis, dtype)
        if include_initial:
            axis = checked_axis(axis or 0, result.shape)
            start = creation.full_like(result, int(product), shape=_with_one(result, axis))
            result = manipulation.concatenate([start, result], axis)
        return into(out, result)

    return flattening, standard


cumsum, cumulative_sum = _running(product=False)
cumprod, cumulative_prod = _running(product=True)
implements(np.cumsum)(cumsum)
implements(np.cumprod)(cumprod)
implements(*in_numpy("cumulative_sum"))(cumulative_sum)
implements(*in_numpy("cumulative_prod"))(cumulative_prod)


@implements(np.diff)
def diff(
    a: ArrayLike, n: int = 1, axis: int = -1, prepend: Any = ABSENT, append: Any = ABSENT
) -> Matrix:
    x = first(a, prepend, append)
    if integer("n", n) < 0:
        raise errors.InvalidArgumentError(f"the order is {n}; it cannot be negative")
    if n == 0:
        return x
    axis = checked_axis(axis, x.shape)
    parts = [handle(part, x.device) for part in (prepend, x, append) if part is not ABSENT]
    if len(parts) > 1:
        edge = _with_one(x, axis)
        x = manipulation.concatenate(
            [part if part.ndim else manipulation.broadcast_to(part, edge) for part in parts], axis
        )
    function = "not_equal" if x.dtype.kind == "b" else "subtract"
    for _ in range(builtins.min(n, x.shape[axis] + 1)):
        x = elementwise(function, x[along(axis, slice(1, None))], x[along(axis, slice(-1))])
    return x


def masked(x: Matrix, where: Any, otherwise: object) -> Matrix:
    """With a value that changes nothing in place of the elements that `where` leaves out."""
    return x if where is True else elementwise("where", checked_mask(where, x), x, otherwise)


def checked_mask(where: Any, x: Matrix) -> Matrix:
    mask = handle(where, x.device)
    if mask.dtype.kind != "b":
        raise errors.ElementTypeError(f"where= is {mask.dtype}; it must be bool")
    check_broadcast(mask.shape, x.shape)
    return mask


def reduced_shape(x: Matrix, axis: Axes, keepdims: bool) -> tuple[int, ...]:
    axes = checked_axes(axis, x.shape)
    sizes = enumerate(x.shape)
    return tuple(1 if each in axes else n for each, n in sizes if keepdims or each not in axes)


def _reduce(x: Matrix, name: str, axis: Axes, keepdims: bool) -> Matrix:
    if axis is None:
        return Matrix(reduce(x._node, name, None, keepdims))
    if axes := checked_axes(axis, x.shape):
        return Matrix(reduce(x._node, name, axes[0] if len(axes) < x.ndim else None, keepdims))
    # No axes: each element is reduced alone.
    return _reduce(x._in_shape((x.size, 1)), name, 1, False)._in_shape(x.shape)


def _count(x: Matrix, axis: Axes, keepdims: bool, where: Any, total: Matrix) -> Any:
    """Of the elements that went into each total."""
    if where is True:
        return math.prod(x.shape[each] for each in checked_axes(axis, x.shape))
    mask = manipulation.broadcast_to(checked_mask(where, x), x.shape)
    return _reduce(mask, "SUM", axis, keepdims).astype(total.real.dtype)


def _finished(function: str, result: Matrix, initial: Any, dtype: Type) -> Matrix:
    if initial is not None:
        result = elementwise(function, result, handle(initial, result.device, result.dtype))
    return _typed(result, dtype)


def _typed(x: Matrix, dtype: Type) -> Matrix:
    return x if dtype is None or x.dtype == dtype else x.astype(dtype)


def _floating(x: Matrix) -> Matrix:
    return x if x.dtype.kind in "fc" else x.astype(float)


def _with_one(x: Matrix, axis: int) -> tuple[int, ...]:
    return reduced_shape(x, axis, keepdims=True)
