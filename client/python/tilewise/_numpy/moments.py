"""Weighted averages, covariances, and the reductions that pass over NaN."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tilewise import errors
from tilewise._matrix.dispatch import implements
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import creation, elements, manipulation, reductions
from tilewise._numpy.arguments import (
    Axes,
    Out,
    checked_axes,
    device_of,
    elementwise,
    first,
    handle,
    into,
)
from tilewise._numpy.joining import at_least


@implements(np.ptp)
def ptp(a: ArrayLike, axis: Axes = None, out: Out = None, keepdims: bool = False) -> Matrix:
    x = first(a, out)
    return into(
        out, reductions.max(x, axis, None, keepdims) - reductions.min(x, axis, None, keepdims)
    )


@implements(np.average)
def average(
    a: ArrayLike,
    axis: Axes = None,
    weights: ArrayLike | None = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    x = first(a, weights)
    axes = checked_axes(axis, x.shape)
    total: Any = math.prod(x.shape[each] for each in axes)
    if weights is None:
        result = reductions.mean(x, axis, keepdims=keepdims)
    else:
        w = handle(weights, x.device)
        if w.shape != x.shape:
            if axis is None:
                raise errors.ElementTypeError(
                    f"weights of shape {w.shape} beside the shape {x.shape} need an axis"
                )
            if w.shape != tuple(x.shape[each] for each in axes):
                raise errors.InvalidArgumentError(
                    f"weights of shape {w.shape} do not fit axis {axis} of the shape {x.shape}"
                )
            w = at_least(2, w) if axes == (1,) else at_least(2, w).T
        w = w.astype(np.result_type(w.dtype, x.dtype, 1.0), copy=False)
        total = reductions.sum(w, axis, keepdims=keepdims)
        if reductions.any(total == 0):
            raise ZeroDivisionError("the weights add up to 0")
        result = reductions.sum(x * w, axis, keepdims=keepdims) / total
    return (result, creation.full_like(result, total)) if returned else result


@implements(np.cov)
def cov(
    m: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike | None = None,
    aweights: ArrayLike | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Matrix:
    if ddof is not None and ddof != int(ddof):
        raise errors.InvalidArgumentError(f"ddof is {ddof}; it must be an integer")
    lost = int(not bias) if ddof is None else int(ddof)
    device = device_of(m, y, fweights, aweights)
    parts = [handle(part, device) for part in (m, y) if part is not None]
    # From here on, each observation is a row.
    parts = [at_least(2, part).T if rowvar or part.ndim < 2 else part for part in parts]
    x = parts[0] if y is None else manipulation.concatenate(parts, 1)
    x = x.astype(np.result_type(x.dtype, np.float64) if dtype is None else dtype, copy=False)

    if fweights is None and aweights is None:
        gaps = x - reductions.mean(x, 0)
        return manipulation.squeeze((gaps.H @ gaps).conj() / max(len(x) - lost, 0))
    counts, trust = _weights("fweights", fweights, x), _weights("aweights", aweights, x)
    if reductions.any(counts % 1):
        raise errors.ElementTypeError("fweights counts observations, so it must hold integers")
    w = counts * trust
    gaps = ((x - average(x, 0, w)) * w.sqrt()[:, None]).astype(x.dtype, copy=False)
    freedom = elementwise("maximum", w.sum() - lost * (w @ trust) / w.sum(), 0)
    return manipulation.squeeze((gaps.H @ gaps).conj() / freedom)


@implements(np.corrcoef)
def corrcoef(
    x: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True, *, dtype: DTypeLike | None = None
) -> Matrix:
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    deviations = manipulation.diagonal(c).real.sqrt()
    c = c / deviations[:, None] / deviations
    if c.dtype.kind != "c":
        return elements.clip(c, -1, 1)
    return elements.clip(c.real, -1, 1) + 1j * elements.clip(c.imag, -1, 1)


def _without_nan(reduction: Callable[..., Matrix], **if_floating: float) -> Callable[..., Matrix]:
    def reduce(a: ArrayLike, *arguments: Any, where: Any = True, **options: Any) -> Matrix:
        x = first(a, *arguments, *options.values())
        if x.dtype.kind in "fc":
            known = ~elementwise("isnan", x)
            where = known if where is True else known & where
            options |= if_floating
        return reduction(x, *arguments, where=where, **options)

    return reduce


def _with_nan_as(value: int, running: Callable[..., Matrix]) -> Callable[..., Matrix]:
    def scan(a: ArrayLike, axis: Any = None, dtype: Any = None, out: Out = None) -> Matrix:
        return running(_replaced(first(a, out), value), axis, dtype, out)

    return scan


def _extreme(reduction: Callable[..., Matrix], worst: float) -> Callable[..., Matrix]:
    def extreme(a: ArrayLike, axis: Axes = None, out: Out = None, keepdims: bool = False) -> Matrix:
        x = first(a, out)
        result = reduction(_replaced(x, worst), axis, keepdims=keepdims)
        if x.dtype.kind in "fc":
            result = elementwise("where", _all_nan(x, axis, keepdims), math.nan, result)
        return into(out, result)

    return extreme


def _position(reduction: Callable[..., Matrix], worst: float) -> Callable[..., Matrix]:
    def position(
        a: ArrayLike, axis: int | None = None, out: Out = None, *, keepdims: bool = False
    ) -> Matrix:
        x = first(a, out)
        if x.size and reductions.any(_all_nan(x, axis, keepdims)):
            raise errors.InvalidArgumentError("a line holds only NaN, so it has no extreme")
        return reduction(_replaced(x, worst), axis, out, keepdims=keepdims)

    return position


implements(np.nansum)(_without_nan(reductions.sum))
implements(np.nanprod)(_without_nan(reductions.prod))
implements(np.nanmean)(_without_nan(reductions.mean))
implements(np.nanvar)(_without_nan(reductions.var, divisor_of_too_few=math.nan))
implements(np.nanstd)(_without_nan(reductions.std, divisor_of_too_few=math.nan))
implements(np.nancumsum)(_with_nan_as(0, reductions.cumsum))
implements(np.nancumprod)(_with_nan_as(1, reductions.cumprod))
implements(np.nanmax)(_extreme(reductions.max, -math.inf))
implements(np.nanmin)(_extreme(reductions.min, math.inf))
implements(np.nanargmax)(_position(reductions.argmax, -math.inf))
implements(np.nanargmin)(_position(reductions.argmin, math.inf))


def _replaced(x: Matrix, value: float) -> Matrix:
    return elementwise("where", elementwise("isnan", x), value, x) if x.dtype.kind in "fc" else x


def _all_nan(x: Matrix, axis: Axes, keepdims: bool) -> Matrix:
    return reductions.all(elementwise("isnan", x), axis, keepdims=keepdims)


def _weights(name: str, given: ArrayLike | None, x: Matrix) -> Matrix:
    """One for each row, in its real type."""
    if given is None:
        return creation.ones(len(x), x.real.dtype, device=x.device)
    weights = handle(given, x.device, x.real.dtype)
    if weights.shape != x.shape[:1] or reductions.any(weights < 0):
        raise errors.InvalidArgumentError(
            f"{name} must hold {len(x)} numbers, one for each observation, and no negative one"
        )
    return weights
