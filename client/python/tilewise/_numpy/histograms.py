"""Counting elements by their values."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._graph import indexing
from tilewise._matrix.dispatch import implements, unsupported
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import creation, manipulation, reductions, sorting
from tilewise._numpy.arguments import first, handle, handles
from tilewise._transport.options import integer


@implements(np.bincount)
def bincount(x: ArrayLike, /, weights: ArrayLike | None = None, minlength: int = 0) -> Matrix:
    bins, length = first(x, weights), integer("minlength", minlength)
    if bins.ndim != 1:
        raise errors.InvalidArgumentError(f"bincount takes a vector, not the shape {bins.shape}")
    if bins.dtype.kind not in "bi":
        raise errors.ElementTypeError(
            f"bincount counts integers, not {bins.dtype}; convert them with .astype(int)"
        )
    if length < 0 or reductions.any(bins < 0):
        raise errors.InvalidArgumentError("bincount takes no negative element or minlength")
    bins = bins.astype(int, copy=False)
    length = max(length, int(reductions.max(bins, initial=-1)) + 1)
    return _totals(bins, None if weights is None else handle(weights, bins.device, float), length)


@implements(np.histogram_bin_edges)
def histogram_bin_edges(
    a: ArrayLike, bins: Any = 10, range: Any = None, weights: ArrayLike | None = None
) -> Matrix:
    x = first(a, bins, weights)
    if isinstance(bins, str):
        raise unsupported(f"numpy.histogram with bins={bins!r}")
    bins = np.asarray(bins)[()]
    # The edges depend on the data only through its type and its extremes.
    extremes = np.empty(0, int if x.dtype.kind == "b" else x.dtype)
    if range is not None:
        range = [end.numpy()[()] if isinstance(end, Matrix) else end for end in range]
    elif x.size and not bins.ndim:
        extremes = np.array([reductions.min(x).item(), reductions.max(x).item()], extremes.dtype)
    return handle(np.histogram_bin_edges(extremes, bins, range), x.device)


@implements(np.histogram)
def histogram(
    a: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Matrix, Matrix]:
    x = first(a, bins, weights)
    edges = histogram_bin_edges(x, bins, range)
    # Bin 0 takes what lies below the edges, and the last what lies above them. The highest edge
    # belongs to the bin below it.
    places = sorting.searchsorted(edges, x, "right") - (x == edges[-1])
    counts = _totals(places, None if weights is None else handle(weights, x.device), len(edges) + 1)
    counts = counts[1:-1]
    if density:
        counts = counts / reductions.diff(edges).astype(float) / counts.sum()
    return counts, edges


@implements(np.digitize)
def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> Matrix:
    values, edges = handles(x, bins)
    side = "left" if right else "right"
    if edges.ndim != 1 or "c" in (values.dtype.kind, edges.dtype.kind):
        raise errors.InvalidArgumentError("digitize takes real numbers, and a vector of bins")
    if reductions.all(edges[:-1] <= edges[1:]):
        return sorting.searchsorted(edges, values, side)
    if reductions.all(edges[:-1] >= edges[1:]):
        return len(edges) - sorting.searchsorted(edges[::-1], values, side)
    raise errors.InvalidArgumentError("the bins must ascend or descend")


def _totals(bins: Matrix, weights: Matrix | None, length: int) -> Matrix:
    """The sum of the weights, or the count, in each bin. The bins are known to be in range."""
    if weights is not None and weights.shape != bins.shape:
        raise errors.InvalidArgumentError(
            f"the weights have shape {weights.shape} but the data has shape {bins.shape}"
        )
    values = handle(1, bins.device) if weights is None else manipulation.ravel(weights)
    # In double precision, since a bin may take millions of terms.
    wide = values.astype(np.result_type(values.dtype, np.int64), copy=False)
    totals = creation.zeros(length, wide.dtype, device=bins.device)
    if bins.size:
        places, everything = manipulation.ravel(bins)._node, indexing.everything(1)
        totals = Matrix(indexing.put(totals._node, places, everything, wide._node, False, True))
    return totals.astype(values.dtype, copy=False)
