"""Medians and quantiles. The pool sorts each line, and reads it at the places that they need."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._graph import indexing
from tilewise._matrix.dispatch import implements
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import creation, manipulation, reductions, sorting
from tilewise._numpy.arguments import Axes, Out, checked_axes, elementwise, first, handle, into
from tilewise._transport.elements import check_dimensions, pool_dtype

Place = Callable[[Any, Any], Any]


def _plotting_position(alpha: float, beta: float) -> Place:
    """That of Hyndman and Fan's continuous methods."""
    return lambda n, q: n * q + alpha + q * (1 - alpha - beta) - 1


# Where the quantile q lies among n sorted values, counted from 0. These give whole places.
_DISCRETE: dict[str, Place] = {
    "lower": lambda n, q: np.floor((n - 1) * q),
    "higher": lambda n, q: np.ceil((n - 1) * q),
    "nearest": lambda n, q: np.rint((n - 1) * q),
    "inverted_cdf": lambda n, q: np.ceil(n * q - 1),
    "closest_observation": lambda n, q: np.rint(n * q) - 1,
}
METHODS: dict[str, Place] = {
    "linear": lambda n, q: (n - 1) * q,
    "midpoint": lambda n, q: (np.floor((n - 1) * q) + np.ceil((n - 1) * q)) / 2,
    "averaged_inverted_cdf": lambda n, q: (np.floor(n * q - 1) + 1 + np.ceil(n * q - 1)) / 2,
    "interpolated_inverted_cdf": _plotting_position(0, 1),
    "hazen": _plotting_position(1 / 2, 1 / 2),
    "weibull": _plotting_position(0, 0),
    "median_unbiased": _plotting_position(1 / 3, 1 / 3),
    "normal_unbiased": _plotting_position(3 / 8, 3 / 8),
    **_DISCRETE,
}


class _SortedLines:
    """The lines of an array along some axes, each sorted into a column. NaN comes last."""

    def __init__(self, x: Matrix, axis: Axes, skips_nan: bool) -> None:
        if x.dtype.kind == "c":
            raise errors.ElementTypeError("complex numbers have no order; use .real or abs()")
        axes = checked_axes(axis, x.shape)
        if len(axes) == x.ndim:
            lines = manipulation.ravel(x)[:, None]
        elif axes:
            lines = x.T if axes == (1,) else x
        else:
            lines = manipulation.ravel(x)[None]
        if not len(lines):
            lines = creation.full_like(x, math.nan, pool_dtype(x.dtype), shape=(1, lines.shape[1]))
        self._sorted = sorting.sort(lines, 0)
        self._skips_nan = skips_nan and lines.dtype.kind == "f"
        # Of the values in each column. Without a count for each, places are found on the client.
        self.count: Any = len(lines)
        if self._skips_nan:
            known = reductions.count_nonzero(~elementwise("isnan", lines), 0, keepdims=True)
            self.count = elementwise("maximum", known, 1)

    def at(self, places: Any) -> Matrix:
        """A row for each row of places, which is NaN where a column has one that counts."""
        x = self._sorted
        rows = handle(places, x.device, int)
        if not self._skips_nan:
            found = manipulation.pick(x, rows[:, 0])
            has_nan = elementwise("isnan", x[-1])
            return elementwise("where", has_nan, x[-1], found) if x.dtype.kind == "f" else found
        cols = manipulation.broadcast_to(creation.count_to(x.device, x.shape[1]), rows.shape)
        nodes = [manipulation.ravel(each)._node for each in (rows, cols)]
        found = Matrix(indexing.take(x._node, nodes[0], nodes[1], (rows.size,), pointwise=True))
        return found._in_shape(rows.shape)


def _median(skips_nan: bool) -> Callable[..., Matrix]:
    def median(
        a: ArrayLike,
        axis: Axes = None,
        out: Out = None,
        overwrite_input: bool = False,
        keepdims: bool = False,
    ) -> Matrix:
        x = first(a, out)
        lines = _SortedLines(x, axis, skips_nan)
        middle = (lines.count - 1 + np.array([[0], [1]])) // 2
        low, high = lines.at(middle).astype(pool_dtype(x.dtype), copy=False)
        result = elementwise("where", low == high, low, (low + high) / 2)
        return into(out, _shaped(result, reductions.reduced_shape(x, axis, keepdims)))

    return median


def _quantile(skips_nan: bool, whole: int) -> Callable[..., Matrix]:
    def quantile(
        a: ArrayLike,
        q: ArrayLike,
        axis: Axes = None,
        out: Out = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Matrix:
        x, shares = first(a, q, out), np.asarray(q) / whole
        if method not in METHODS:
            raise errors.InvalidArgumentError(
                f"the method {method!r} is not one of {', '.join(METHODS)}"
            )
        if not np.all((shares >= 0) & (shares <= 1)):
            raise errors.InvalidArgumentError(f"q is {q!r}; it must be from 0 to {whole}")
        shape = (*shares.shape, *reductions.reduced_shape(x, axis, keepdims))
        check_dimensions("the result", len(shape))

        lines = _SortedLines(x, axis, skips_nan)
        places = METHODS[method](lines.count, shares.astype(float).reshape(-1, 1))
        places = np.clip(places, 0, lines.count - 1)
        if method in _DISCRETE:
            return into(out, _shaped(lines.at(places), shape))
        dtype = np.result_type(x.dtype, 1.0 if type(q) in (int, float) else shares.dtype)
        low, high = (lines.at(each(places)).astype(dtype) for each in (np.floor, np.ceil))
        share, gap = handle(places % 1, x.device, dtype), high - low
        # From the nearer end, so that the result never passes the other.
        result = elementwise("where", share < 0.5, low + gap * share, high - gap * (1 - share))
        return into(out, _shaped(elementwise("where", low == high, low, result), shape))

    return quantile


median = implements(np.median)(_median(skips_nan=False))
implements(np.nanmedian)(_median(skips_nan=True))
implements(np.quantile)(_quantile(skips_nan=False, whole=1))
implements(np.nanquantile)(_quantile(skips_nan=True, whole=1))
implements(np.percentile)(_quantile(skips_nan=False, whole=100))
implements(np.nanpercentile)(_quantile(skips_nan=True, whole=100))


def _shaped(result: Matrix, shape: tuple[int, ...]) -> Matrix:
    """A single number is no view, so that `+=` makes a new one, as with NumPy's scalars."""
    return result._in_shape(shape)[()]
