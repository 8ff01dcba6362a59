"""The standard's statistical and utility functions."""

from tilewise._matrix.matrix import Matrix
from tilewise._numpy import reductions
from tilewise._numpy.arguments import ABSENT, Axes
from tilewise._numpy.reductions import Type


def all(x: Matrix, /, *, axis: Axes = None, keepdims: bool = False) -> Matrix:
    return reductions.all(x, axis, keepdims=keepdims)


def any(x: Matrix, /, *, axis: Axes = None, keepdims: bool = False) -> Matrix:
    return reductions.any(x, axis, keepdims=keepdims)


def max(x: Matrix, /, *, axis: Axes = None, keepdims: bool = False) -> Matrix:
    return reductions.max(x, axis, keepdims=keepdims)


def mean(x: Matrix, /, *, axis: Axes = None, keepdims: bool = False) -> Matrix:
    return reductions.mean(x, axis, keepdims=keepdims)


def min(x: Matrix, /, *, axis: Axes = None, keepdims: bool = False) -> Matrix:
    return reductions.min(x, axis, keepdims=keepdims)


def prod(x: Matrix, /, *, axis: Axes = None, dtype: Type = None, keepdims: bool = False) -> Matrix:
    return reductions.prod(x, axis, dtype, keepdims=keepdims)


def sum(x: Matrix, /, *, axis: Axes = None, dtype: Type = None, keepdims: bool = False) -> Matrix:
    return reductions.sum(x, axis, dtype, keepdims=keepdims)


def std(
    x: Matrix, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Matrix:
    return reductions.std(x, axis, ddof=correction, keepdims=keepdims)


def var(
    x: Matrix, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Matrix:
    return reductions.var(x, axis, ddof=correction, keepdims=keepdims)


def cumulative_prod(
    x: Matrix, /, *, axis: int | None = None, dtype: Type = None, include_initial: bool = False
) -> Matrix:
    return reductions.cumulative_prod(x, axis=axis, dtype=dtype, include_initial=include_initial)


def cumulative_sum(
    x: Matrix, /, *, axis: int | None = None, dtype: Type = None, include_initial: bool = False
) -> Matrix:
    return reductions.cumulative_sum(x, axis=axis, dtype=dtype, include_initial=include_initial)


def diff(
    x: Matrix,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Matrix | None = None,
    append: Matrix | None = None,
) -> Matrix:
    return reductions.diff(
        x, n, axis, *(ABSENT if end is None else end for end in (prepend, append))
    )
