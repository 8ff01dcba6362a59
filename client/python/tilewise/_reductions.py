"""Sums, norms and inner products."""

import math
import operator
from typing import Literal

from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._client import Client
from tilewise._matrix import Matrix
from tilewise._steps import Value, as_value, submit
from tilewise.v1.elements_pb2 import Reduce, Vdot
from tilewise.v1.job_pb2 import Step
from tilewise.v1.operand_pb2 import Operand

Order = float | Literal["fro", "max"] | None

_FROBENIUS, _MAX, _ONE = "REDUCTION_FROBENIUS_NORM", "REDUCTION_MAX_NORM", "REDUCTION_ONE_NORM"
_VECTOR_NORMS: dict[Order, str] = {
    None: _FROBENIUS,
    1: _ONE,
    2: _FROBENIUS,
    math.inf: _MAX,
    "max": _MAX,
}
_MATRIX_NORMS: dict[Order, str] = {
    None: _FROBENIUS,
    "fro": _FROBENIUS,
    1: _ONE,
    math.inf: "REDUCTION_INFINITY_NORM",
    "max": _MAX,
}


def reduce(
    client: Client, reduction: str, a: Matrix, axis: int | None = None, keepdims: bool = False
) -> Matrix:
    """`reduction` is the name of the protocol's enum value."""
    axis = None if axis is None else checked_axis(axis, a.shape)
    if a.ndim == 1:
        axis = None

    def make_step(a: Operand) -> Step:
        return Step(reduce=Reduce(a=a, reduction=reduction, axis=axis))

    return submit(client, make_step, [a], ndims=[a.ndim if keepdims else int(axis is not None)])[0]


def norm(client: Client, a: Matrix, order: Order, axis: int | None, keepdims: bool) -> Matrix:
    of_matrix = a.ndim == 2 and axis is None
    norms = _MATRIX_NORMS if of_matrix else _VECTOR_NORMS
    if order not in norms:
        raise errors.InvalidArgumentError(
            f"ord is {order!r}; for a {'matrix' if of_matrix else 'vector'} it must be one of "
            + ", ".join(map(repr, norms))
        )
    if order == 1 and a.ndim == 2 and axis is not None:
        return a.abs().sum(axis, keepdims=keepdims)
    return reduce(client, norms[order], a, axis, keepdims)


def vdot(client: Client, a: ArrayLike, b: ArrayLike) -> Matrix:
    left, right = as_value(a), as_value(b)
    values = [left, right]
    if left.shape != right.shape:
        values = [_as_vector(left), _as_vector(right)]
    if values[0].shape != values[1].shape:
        raise errors.InvalidArgumentError(
            f"vdot needs equal shapes or vectors of one length, not {left.shape} and {right.shape}"
        )
    return submit(client, lambda a, b: Step(vdot=Vdot(a=a, b=b)), values, ndims=[0])[0]


def checked_axis(axis: int, shape: tuple[int, ...]) -> int:
    """The axis, counted from the first."""
    index = integer("axis", axis)
    if not -len(shape) <= index < len(shape):
        raise errors.InvalidArgumentError(f"axis {index} is out of range for the shape {shape}")
    return index % len(shape)


def integer(what: str, value: int) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise errors.ElementTypeError(f"{what} is {value!r}; it must be an integer") from None


def _as_vector(value: Value) -> Value:
    if value.ndim == 2 and 1 in value.shape:
        return value[0] if value.shape[0] == 1 else value[:, 0]
    return value if value.ndim else value[None]
