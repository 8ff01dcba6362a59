"""Derivatives, integrals, interpolation and convolutions of sampled functions."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._matrix.dispatch import implements
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import elements, joining, reductions, sorting
from tilewise._numpy.arguments import Axes, along, checked_axes, elementwise, first, handle, handles
from tilewise._numpy.manipulation import concatenate, pick, ravel
from tilewise._transport.elements import pool_dtype
from tilewise._transport.options import checked_axis


@implements(np.gradient)
def gradient(f: ArrayLike, *varargs: Any, axis: Axes = None, edge_order: int = 1) -> Any:
    y = first(f, *varargs)
    y, axes = y.astype(pool_dtype(y.dtype), copy=False), checked_axes(axis, y.shape)
    spacings = varargs or (1.0,)
    if len(spacings) == 1 and not np.ndim(spacings[0]):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise errors.ElementTypeError(f"there are {len(spacings)} spacings for {len(axes)} axes")
    if edge_order not in (1, 2) or any(y.shape[each] <= edge_order for each in axes):
        raise errors.InvalidArgumentError(
            f"edge_order is {edge_order}; it must be 1 or 2, and below each length of {y.shape}"
        )
    results = tuple(
        _derivative(y, each, spacing, edge_order).astype(y.dtype, copy=False)
        for each, spacing in zip(axes, spacings, strict=True)
    )
    return results[0] if len(results) == 1 else results


@implements(np.trapezoid)
def trapezoid(y: ArrayLike, x: ArrayLike | None = None, dx: Any = 1.0, axis: int = -1) -> Matrix:
    heights = first(y, x)
    axis = checked_axis(axis, heights.shape)
    if x is not None:
        dx = reductions.diff(
            _along(handle(x, heights.device), axis, heights), axis=axis - heights.ndim
        )
    later, earlier = heights[along(axis, slice(1, None))], heights[along(axis, slice(-1))]
    return reductions.sum((later + earlier) * dx / 2.0, axis - heights.ndim)


@implements(np.ediff1d)
def ediff1d(ary: ArrayLike, to_end: Any = None, to_begin: Any = None) -> Matrix:
    x = ravel(first(ary, to_end, to_begin))
    parts = [part for part in (to_begin, x[1:] - x[:-1], to_end) if part is not None]
    return concatenate(parts, None, dtype=x.dtype)


@implements(np.interp)
def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: Any = None,
    right: Any = None,
    period: float | None = None,
) -> Matrix:
    given, knots, values = handles(x, xp, fp)
    if knots.ndim != 1 or knots.shape != values.shape or not knots.size or period == 0:
        raise errors.InvalidArgumentError(
            f"xp and fp have the shapes {knots.shape} and {values.shape}; they must be vectors of "
            "one length that is not 0, and a period cannot be 0"
        )
    points, knots = ravel(given).astype(float, copy=False), knots.astype(float, copy=False)
    values = values.astype(np.result_type(values.dtype, np.float64), copy=False)
    if period is not None:
        period, left, right = abs(period), None, None
        points, order = points % period, sorting.argsort(knots % period)
        knots, values = pick(knots % period, order), joining.pad(pick(values, order), 1, "wrap")
        knots = concatenate([knots[-1:] - period, knots, knots[:1] + period])

    above = sorting.searchsorted(knots, points, "right")
    ends = [elements.clip(each, 0, len(knots) - 1) for each in (above - 1, above)]
    (x0, x1), (y0, y1) = ([pick(each, end) for end in ends] for each in (knots, values))
    result = y0 + (y1 - y0) / (x1 - x0) * (points - x0)
    result = elementwise("where", (points == x0) | (x0 == x1) | (y0 == y1), y0, result)
    for outside, value in (
        (points < knots[0], left),
        (points > knots[-1], right),
        (elementwise("isnan", points), math.nan),
    ):
        if value is not None:
            result = elementwise("where", outside, value, result)
    return result._in_shape(given.shape)[()]


@implements(np.convolve)
def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> Matrix:
    """One shifted copy of the longer vector for each element of the shorter."""
    short, long = sorted((joining.at_least(1, x) for x in handles(a, v)), key=len)
    if short.ndim != 1 or long.ndim != 1 or not short.size:
        raise errors.InvalidArgumentError(
            f"the shapes are {short.shape} and {long.shape}; give two vectors that are not empty"
        )
    reach = len(short) - 1
    widths = {"full": (reach, reach), "same": (reach - reach // 2, reach // 2), "valid": (0, 0)}
    if mode not in widths:
        raise errors.InvalidArgumentError(f"the mode {mode!r} is not one of {', '.join(widths)}")
    padded = joining.pad(long, widths[mode])
    count = len(padded) - reach
    result = short[reach] * padded[:count]
    for shift in range(1, len(short)):
        result = result + short[reach - shift] * padded[shift : shift + count]
    return result


@implements(np.correlate)
def correlate(a: ArrayLike, v: ArrayLike, mode: str = "valid") -> Matrix:
    x, y = handles(a, v)
    if len(x) < len(y):  # NumPy centres the mode "same" as if the two had changed places.
        return correlate(y, x, mode)[::-1].conj()
    return convolve(x, y[::-1].conj(), mode)


def _derivative(y: Matrix, axis: int, spacing: Any, edge_order: int) -> Matrix:
    """That of the parabola through each point and its neighbours, from divided differences."""
    if axis:
        return _derivative(y.T, 0, spacing, edge_order).T
    is_even = not np.ndim(spacing)
    if not is_even and np.shape(spacing) != y.shape[:1]:
        raise errors.InvalidArgumentError(
            f"coordinates of shape {np.shape(spacing)} do not fit an axis of length {len(y)}"
        )
    steps = spacing if is_even else reductions.diff(_along(handle(spacing, y.device), 0, y), axis=0)

    def step(part: slice) -> Any:
        return steps if is_even else steps[part]

    def slope(part: slice) -> Matrix:
        result: Matrix = (y[1:][part] - y[:-1][part]) / step(part)
        return result

    def blend(near: slice, far: slice, sign: int) -> Matrix:
        """At the end of the interval `near` that touches `far` (+1), or at its other end (−1)."""
        share = step(near) / (step(near) + step(far))
        result: Matrix = slope(near) + (slope(far) - slope(near)) * (sign * share)
        return result

    start, end = slice(1), slice(-1, None)
    inner = (y[2:] - y[:-2]) / (2.0 * steps) if is_even else blend(slice(-1), slice(1, None), 1)
    if edge_order == 1:
        return concatenate([slope(start), inner, slope(end)])
    return concatenate([blend(start, slice(1, 2), -1), inner, blend(end, slice(-2, -1), -1)])


def _along(x: Matrix, axis: int, y: Matrix) -> Matrix:
    """A vector turned so that it broadcasts along an axis of `y`."""
    return x[:, None] if x.ndim == 1 and axis < y.ndim - 1 else x
