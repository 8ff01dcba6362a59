"""Sorting, searching in sorted vectors, and sets."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._graph import indexing
from tilewise._matrix.dispatch import implements
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import creation, manipulation, reductions, selection
from tilewise._numpy.arguments import elementwise, handles
from tilewise._numpy.manipulation import pick
from tilewise._transport.options import checked_axis


class UniqueAllResult(NamedTuple):
    values: Matrix
    indices: Matrix
    inverse_indices: Matrix
    counts: Matrix


class UniqueCountsResult(NamedTuple):
    values: Matrix
    counts: Matrix


class UniqueInverseResult(NamedTuple):
    values: Matrix
    inverse_indices: Matrix


def ordered(x: Matrix, axis: int | None, descending: bool, positions: bool) -> Matrix:
    """A stable sort, in which NaN is the largest value."""
    if axis is None or (positions and not x.ndim):
        x, axis = manipulation.ravel(x), axis or 0
    return Matrix(indexing.sort(x._node, checked_axis(axis, x.shape), bool(descending), positions))


def _sort(positions: bool) -> Callable[..., Matrix]:
    def sort(
        a: Matrix,
        axis: int | None = -1,
        kind: str | None = None,
        order: None = None,
        *,
        stable: bool | None = None,
        descending: bool | None = None,
    ) -> Matrix:
        if order is not None:
            raise errors.InvalidArgumentError("order= names fields, which a matrix does not have")
        if not descending or a.dtype.kind not in "fc":
            return ordered(a, axis, bool(descending), positions)
        # NumPy keeps NaN last in either direction.
        found = ordered(-a, axis, False, positions)
        return found if positions else -found

    return sort


sort = implements(np.sort)(_sort(positions=False))
argsort = implements(np.argsort)(_sort(positions=True))


@implements(np.searchsorted)
def searchsorted(a: ArrayLike, v: ArrayLike, side: str = "left", sorter: Any = None) -> Matrix:
    ascending, values = handles(a, v, *([] if sorter is None else [sorter]))[:2]
    if side not in ("left", "right"):
        raise errors.InvalidArgumentError(f"side is {side!r}; it must be 'left' or 'right'")
    if ascending.ndim != 1 or (sorter is not None and np.shape(sorter) != ascending.shape):
        raise errors.InvalidArgumentError(
            f"the sorted array has shape {ascending.shape}; give a vector as long as any sorter"
        )
    if sorter is not None:
        ascending = selection.take(ascending, sorter)
    return Matrix(indexing.search_sorted(ascending._node, values._node, side == "right"))


@implements(np.isin)
def isin(
    element: ArrayLike,
    test_elements: ArrayLike,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Matrix:
    x, tests = handles(element, test_elements)
    if not tests.size:
        return creation.full_like(x, bool(invert), bool)
    line, known = manipulation.ravel(x), sort(tests, None)
    nearest = pick(known, elementwise("minimum", searchsorted(known, line), known.size - 1))
    return (nearest != line if invert else nearest == line)._in_shape(x.shape)


@implements(np.unique)
def unique(
    ar: Matrix,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """Equal elements, or equal lines, are neighbours once they are sorted."""
    axis = None if axis is None else checked_axis(axis, ar.shape)
    of_lines = axis is not None and ar.ndim == 2
    x = (ar.T if axis else ar) if of_lines else manipulation.ravel(ar)
    if of_lines or return_index or return_inverse:
        order = _order_of_rows(x) if of_lines else argsort(x)
        x = pick(x, order)
    else:
        x = sort(x)
    differs = x[1:] != x[:-1]
    if of_lines:
        differs = reductions.any(differs, 1)
    elif equal_nan and x.dtype.kind in "fc":
        differs &= ~elementwise("isnan", x[:-1])
    is_first = manipulation.concatenate([np.ones(min(len(x), 1), bool), differs])
    starts = selection.flatnonzero(is_first)

    results = [pick(x, starts).T if axis else pick(x, starts)]
    if return_index:
        results.append(pick(order, starts))
    if return_inverse:
        groups = (reductions.cumsum(is_first) - 1)._node
        inverse = Matrix(indexing.put(groups, order._node, indexing.everything(1), groups, False))
        results.append(inverse if of_lines else inverse._in_shape(ar.shape))
    if return_counts:
        results.append(reductions.diff(starts, append=len(x)))
    return tuple(results) if len(results) > 1 else results[0]


@implements(np.unique_all)
def unique_all(x: Matrix) -> UniqueAllResult:
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


@implements(np.unique_counts)
def unique_counts(x: Matrix) -> UniqueCountsResult:
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


@implements(np.unique_inverse)
def unique_inverse(x: Matrix) -> UniqueInverseResult:
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


@implements(np.unique_values)
def unique_values(x: Matrix) -> Matrix:
    values: Matrix = unique(x, equal_nan=False)
    return values


def _order_of_rows(x: Matrix) -> Matrix:
    """By the first column, then by the second, and so on."""
    order = creation.count_to(x.device, len(x))
    for column in reversed(range(x.shape[1])):
        order = pick(order, argsort(pick(x[:, column], order)))
    return order
