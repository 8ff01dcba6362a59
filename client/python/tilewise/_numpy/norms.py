"""Norms of every order, and condition numbers."""

import math
from typing import Any

import numpy as np

from tilewise import errors
from tilewise._functions.factor import square
from tilewise._matrix.dispatch import implements
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import creation, linalg, reductions
from tilewise._numpy.arguments import Axes, checked_axes, elementwise
from tilewise._transport.elements import pool_dtype

Order = float | str | None

_MATRIX_ORDERS = (None, "fro", "f", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


@implements(np.linalg.norm)
def norm(x: Matrix, ord: Order = None, axis: Axes = None, keepdims: bool = False) -> Matrix:
    if ord is None and axis is None:
        return x.norm(keepdims=keepdims)
    axes = checked_axes(axis, x.shape)
    if len(axes) == 2:
        return matrix_norm(x.T if axes[0] else x, keepdims=keepdims, ord=ord)
    if not axes:
        raise errors.InvalidArgumentError("a norm with an order needs one axis or two")
    return vector_norm(x, axis=axes, keepdims=keepdims, ord=ord)


@implements(np.linalg.vector_norm)
def vector_norm(
    x: Matrix, /, *, axis: Axes = None, keepdims: bool = False, ord: Order = 2
) -> Matrix:
    if isinstance(ord, str):
        raise errors.InvalidArgumentError(f"ord is {ord!r}; for a vector it must be a number")
    order, axes = 2.0 if ord is None else float(ord), checked_axes(axis, x.shape)
    if order == 2 and axes:
        return x.norm(axis=axes[0] if len(axes) < x.ndim else None, keepdims=keepdims)
    magnitudes = abs(x.astype(pool_dtype(x.dtype), copy=False))
    if order == math.inf:
        return reductions.max(magnitudes, axes, keepdims=keepdims, initial=0)
    if order == -math.inf:
        return reductions.min(magnitudes, axes, keepdims=keepdims)
    if order == 0:
        return reductions.count_nonzero(x, axes, keepdims=keepdims).astype(magnitudes.dtype)
    if order == 1:
        return reductions.sum(magnitudes, axes, keepdims=keepdims)
    return reductions.sum(magnitudes**order, axes, keepdims=keepdims) ** (1 / order)


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Matrix, /, *, keepdims: bool = False, ord: Order = "fro") -> Matrix:
    _check_order(ord)
    x._2d("matrix_norm")
    if ord in (None, "fro", "f"):
        result = x.norm()
    elif ord in ("nuc", 2, -2):
        values = linalg.in_double(linalg.svdvals)(x)
        result = values.sum() if ord == "nuc" else _extreme(values, ord == 2)
    else:
        sums = vector_norm(x, axis=0 if ord in (1, -1) else 1, ord=1)
        result = _extreme(sums, ord in (1, math.inf))
    return result[None, None] if keepdims else result


@linalg.solver(np.linalg.cond)
def cond(x: Matrix, p: Order = None) -> Matrix:
    _check_order(p)
    by_values = p in (None, 2, -2)
    (linalg.check_matrix if by_values else linalg.check_square)("cond", x)
    if not x.size:
        raise errors.LinAlgError(f"a matrix of shape {x.shape} has no condition number")
    if not math.isfinite(largest := x.norm("max").item()):
        return creation.full((), largest, device=x.device)
    if by_values:
        values = linalg.svdvals(x)
        result = values[-1] / values[0] if p == -2 else values[0] / values[-1]
        return elementwise("where", values[0] == 0, math.inf, result)
    try:
        inverse = square.inv(x.device, x, rcond=0).wait()
    except errors.LinAlgError:
        return creation.full((), math.inf, device=x.device)
    return matrix_norm(x, ord=p) * matrix_norm(inverse, ord=p)


def _extreme(sizes: Matrix, largest: bool) -> Matrix:
    return reductions.max(sizes, initial=0) if largest else reductions.min(sizes)


def _check_order(order: Any) -> None:
    if order not in _MATRIX_ORDERS:
        raise errors.InvalidArgumentError(
            f"the order is {order!r}; for a matrix it must be 'fro', 'nuc', ±1, ±2 or ±inf"
        )
