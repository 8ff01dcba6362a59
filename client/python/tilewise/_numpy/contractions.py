"""NumPy's products beyond the Array API's main namespace, and `numpy.linalg`'s names for all."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tilewise import errors
from tilewise._matrix.dispatch import implements, in_numpy
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import linalg, manipulation, products, reductions
from tilewise._numpy.arguments import Out, handles, handles_beside, into
from tilewise._transport.options import checked_axis

implements(np.linalg.matmul)(products.matmul)
implements(np.linalg.matrix_transpose)(manipulation.matrix_transpose)
implements(np.linalg.tensordot)(products.tensordot)
implements(np.linalg.vecdot)(products.vecdot)


@implements(np.dot)
def dot(a: ArrayLike, b: ArrayLike, out: Out = None) -> Matrix:
    x, y = handles_beside(out, a, b)
    return into(out, x @ y if x.ndim and y.ndim else x * y)


@implements(np.inner)
def inner(a: ArrayLike, b: ArrayLike, /) -> Matrix:
    x, y = handles(a, b)
    return x @ y.T if x.ndim and y.ndim else x * y


@implements(np.vdot)
def vdot(a: ArrayLike, b: ArrayLike, /) -> Matrix:
    x, y = handles(a, b)
    if x.shape != y.shape or not x.ndim:
        x, y = manipulation.ravel(x), manipulation.ravel(y)
    return products.tensordot(x.conj(), y, x.ndim)


@implements(*in_numpy("matvec"))
def matvec(x1: ArrayLike, x2: ArrayLike, /) -> Matrix:
    a, x = handles(x1, x2)
    return x @ a._2d("matvec").T


@implements(*in_numpy("vecmat"))
def vecmat(x1: ArrayLike, x2: ArrayLike, /) -> Matrix:
    x, a = handles(x1, x2)
    return x.conj() @ a._2d("vecmat")


@implements(np.outer)
def outer(a: ArrayLike, b: ArrayLike, out: Out = None) -> Matrix:
    x, y = map(manipulation.ravel, handles_beside(out, a, b))
    return into(out, x[:, None] * y)


@implements(np.linalg.outer)
def outer_of_vectors(x1: ArrayLike, x2: ArrayLike, /) -> Matrix:
    x, y = handles(x1, x2)
    if not x.ndim == y.ndim == 1:
        raise errors.InvalidArgumentError(
            f"outer takes two vectors, not the shapes {x.shape} and {y.shape}"
        )
    return outer(x, y)


@implements(np.kron)
def kron(a: ArrayLike, b: ArrayLike) -> Matrix:
    x, y = handles(a, b)
    if not x.ndim or not y.ndim:
        return x * y
    if x.ndim != y.ndim:
        x, y = (each if each.ndim == 2 else each[None] for each in (x, y))
    stretched = x
    for axis, times in enumerate(y.shape):
        stretched = manipulation.repeat(stretched, times, axis)
    return stretched * manipulation.tile(y, x.shape)


@implements(np.cross)
def cross(
    a: ArrayLike,
    b: ArrayLike,
    axisa: int = -1,
    axisb: int = -1,
    axisc: int = -1,
    axis: int | None = None,
) -> Matrix:
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = handles(a, b)
    x, y = manipulation.moveaxis(x, axisa, 0), manipulation.moveaxis(y, axisb, 0)
    if not len(x) == len(y) == 3:
        raise errors.InvalidArgumentError(
            f"the vectors have {len(x)} and {len(y)} components; a cross product needs 3"
        )
    parts = [x[i] * y[j] - x[j] * y[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return manipulation.stack(parts, checked_axis(axisc, (*parts[0].shape, 3)))


implements(np.linalg.cross)(cross)


@implements(np.linalg.diagonal)
def diagonal(x: Matrix, /, *, offset: int = 0) -> Matrix:
    return manipulation.diagonal(x, offset)


@implements(np.linalg.trace)
def trace(x: Matrix, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Matrix:
    return reductions.trace(x, offset, dtype=dtype)


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Sequence[ArrayLike], *, out: Out = None) -> Matrix:
    """Multiplies in the order that takes the fewest flops."""
    if len(arrays) < 2:
        raise errors.InvalidArgumentError("multi_dot needs at least two arrays")
    factors = handles_beside(out, *arrays)
    if len(factors) == 2:
        return dot(factors[0], factors[1], out)
    head, *middle, tail = factors
    for factor in [*middle, *(end for end in (head, tail) if end.ndim != 1)]:
        linalg.check_matrix("multi_dot", factor)
    sizes = [len(head) if head.ndim == 2 else 1, *map(len, factors[1:])]
    splits = _cheapest_splits([*sizes, tail.shape[1] if tail.ndim == 2 else 1])

    # A long chain would pass Python's limit on recursion.
    spans = [(0, len(factors))]
    for span in spans:
        if span in splits:
            spans += [(span[0], splits[span]), (splits[span], span[1])]
    done: dict[int, Matrix] = {}
    for start, stop in reversed(spans):
        split = splits.get((start, stop))
        done[start] = factors[start] if split is None else done[start] @ done.pop(split)
    return into(out, done[0])


def _cheapest_splits(sizes: list[int]) -> dict[tuple[int, int], int]:
    """Where to cut each run of factors start…stop − 1. Factor i is sizes[i]×sizes[i + 1]."""
    costs: dict[tuple[int, int], int] = dict.fromkeys(itertools.pairwise(range(len(sizes))), 0)
    splits: dict[tuple[int, int], Any] = {}
    for length in range(2, len(sizes)):
        for start, stop in enumerate(range(length, len(sizes))):
            ends = sizes[start] * sizes[stop]
            costs[start, stop], splits[start, stop] = min(
                (costs[start, cut] + costs[cut, stop] + ends * sizes[cut], cut)
                for cut in range(start + 1, stop)
            )
    return splits
