"""The products of the Array API's main namespace."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._graph import product
from tilewise._matrix.dispatch import implements
from tilewise._matrix.handle import as_value
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import reductions
from tilewise._numpy.arguments import checked_axes, device_of, handles
from tilewise._transport.elements import check_dimensions
from tilewise._transport.options import checked_axis, integer


@implements(np.matmul)
def matmul(x1: ArrayLike, x2: ArrayLike, /) -> Matrix:
    return Matrix(product.matmul(device_of(x1, x2)._graph, as_value(x1), as_value(x2)))


@implements(np.vecdot)
def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Matrix:
    a, b = (x.T if checked_axis(axis, x.shape) < x.ndim - 1 else x for x in handles(x1, x2))
    if a.shape[-1] != b.shape[-1]:
        raise errors.InvalidArgumentError(
            f"the vectors have {a.shape[-1]} and {b.shape[-1]} elements; the lengths must match"
        )
    return reductions.sum(a.conj() * b, -1, np.result_type(a.dtype, b.dtype))


@implements(np.tensordot)
def tensordot(a: ArrayLike, b: ArrayLike, axes: Any = 2) -> Matrix:
    x, y = handles(a, b)
    if not isinstance(axes, Iterable):
        axes = range(-integer("axes", axes), 0), range(axes)
    left, right = (checked_axes(each, z.shape) for each, z in zip(axes, (x, y), strict=True))
    if [x.shape[each] for each in left] != [y.shape[each] for each in right]:
        raise errors.InvalidArgumentError(
            f"the axes {left} of the shape {x.shape} do not match {right} of {y.shape}"
        )
    check_dimensions("the product", x.ndim + y.ndim - 2 * len(left))
    if len(left) == 2:
        return reductions.sum(
            x * (y if left == right else y.T), None, np.result_type(x.dtype, y.dtype)
        )
    if left:
        return (x.T if left == (0,) else x) @ (y.T if right == (1,) else y)
    return (x[:, None] if x.ndim == y.ndim == 1 else x) * y
