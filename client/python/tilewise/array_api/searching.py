"""The standard's searching, indexing, sorting and set functions."""

from tilewise import errors
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import reductions, selection, sorting
from tilewise._numpy.arguments import Axes, elementwise


def argmax(x: Matrix, /, *, axis: int | None = None, keepdims: bool = False) -> Matrix:
    return reductions.argmax(x, axis, keepdims=keepdims)


def argmin(x: Matrix, /, *, axis: int | None = None, keepdims: bool = False) -> Matrix:
    return reductions.argmin(x, axis, keepdims=keepdims)


def count_nonzero(x: Matrix, /, *, axis: Axes = None, keepdims: bool = False) -> Matrix:
    return reductions.count_nonzero(x, axis, keepdims=keepdims)


def nonzero(x: Matrix, /) -> tuple[Matrix, ...]:
    return selection.nonzero(x)


def searchsorted(
    x1: Matrix, x2: Matrix | float, /, *, side: str = "left", sorter: Matrix | None = None
) -> Matrix:
    return sorting.searchsorted(x1, x2, side, sorter)


def where(condition: Matrix, x1: Matrix | complex, x2: Matrix | complex, /) -> Matrix:
    return elementwise("where", condition, x1, x2)


def take(x: Matrix, indices: Matrix, /, *, axis: int | None = None) -> Matrix:
    if axis is None and x.ndim != 1:
        raise errors.InvalidArgumentError(f"take needs an axis for the shape {x.shape}")
    return selection.take(x, indices, axis)


def take_along_axis(x: Matrix, indices: Matrix, /, *, axis: int = -1) -> Matrix:
    return selection.take_along_axis(x, indices, axis)


def argsort(
    x: Matrix, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> Matrix:
    return sorting.ordered(x, axis, descending, positions=True)


def sort(x: Matrix, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Matrix:
    return sorting.ordered(x, axis, descending, positions=False)


def isin(x1: Matrix | complex, x2: Matrix | complex, /, *, invert: bool = False) -> Matrix:
    return sorting.isin(x1, x2, invert=invert)


def unique_all(x: Matrix, /) -> sorting.UniqueAllResult:
    return sorting.unique_all(x)


def unique_counts(x: Matrix, /) -> sorting.UniqueCountsResult:
    return sorting.unique_counts(x)


def unique_inverse(x: Matrix, /) -> sorting.UniqueInverseResult:
    return sorting.unique_inverse(x)


def unique_values(x: Matrix, /) -> Matrix:
    return sorting.unique_values(x)
