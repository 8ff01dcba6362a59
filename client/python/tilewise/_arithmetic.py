"""Work on single elements, with NumPy's broadcasting."""

from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._client import Client
from tilewise._elements import pool_dtype
from tilewise._matrix import Matrix
from tilewise._options import Layout
from tilewise._steps import Value, as_value, number, submit
from tilewise.v1.elements_pb2 import Combine, DivideElements, Map, MultiplyElements
from tilewise.v1.job_pb2 import Step
from tilewise.v1.operand_pb2 import Operand


def combine(
    client: Client,
    a: ArrayLike,
    b: ArrayLike | None = None,
    alpha: complex = 1,
    beta: complex = 1,
    gamma: complex = 0,
    layout: Layout | None = None,
) -> Matrix:
    """α·a + β·b + γ·I"""
    alpha, beta, gamma = complex(alpha), complex(beta), complex(gamma)
    values = [as_value(a)] if b is None else _broadcast(a, b)
    if gamma and _ndim(values) != 2:
        raise errors.InvalidArgumentError(
            f"gamma adds to a diagonal, which a {_ndim(values)}-D result does not have"
        )

    def make_step(a: Operand, b: Operand | None = None) -> Step:
        terms = Combine(a=a, b=b, alpha=number(alpha), beta=number(beta), gamma=number(gamma))
        return Step(combine=terms)

    numbers = [alpha, beta, gamma]
    return submit(client, make_step, values, ndims=[_ndim(values)], numbers=numbers, layout=layout)[
        0
    ]


def add(client: Client, a: ArrayLike, b: ArrayLike, sign: int) -> Matrix:
    """Unlike `combine`, refuses None."""
    return combine(client, a, b if _is_number(b) else as_value(b), beta=sign)


def multiply(client: Client, a: Matrix, b: ArrayLike) -> Matrix:
    if _is_number(b) and np.result_type(a.dtype, b) == a.dtype:
        return combine(client, a, alpha=b)

    def make_step(a: Operand, b: Operand) -> Step:
        return Step(multiply_elements=MultiplyElements(a=a, b=b))

    values = _broadcast(a, b)
    return submit(client, make_step, values, ndims=[_ndim(values)])[0]


def divide(client: Client, a: ArrayLike, b: ArrayLike) -> Matrix:
    def make_step(a: Operand, b: Operand) -> Step:
        return Step(divide_elements=DivideElements(a=a, b=b))

    values = _broadcast(a, b)
    return submit(client, make_step, values, ndims=[_ndim(values)])[0]


def apply(client: Client, function: str, a: Matrix) -> Matrix:
    """`function` is the name of the protocol's enum value."""
    return submit(client, lambda a: Step(map=Map(a=a, function=function)), [a], ndims=[a.ndim])[0]


def _is_number(value: object) -> TypeGuard[complex]:
    """Python's own, which take the precision of what they meet. NumPy's scalars keep theirs."""
    return isinstance(value, int | float | complex) and not isinstance(value, np.generic)


def _beside(value: ArrayLike, other: ArrayLike) -> Value:
    if _is_number(value) and not _is_number(other):
        return np.asarray(value, np.result_type(pool_dtype(as_value(other).dtype), value))
    return as_value(value)


def _broadcast(a: ArrayLike, b: ArrayLike) -> list[Value]:
    """Checked here as well as by the service, so that a mistake costs no upload."""
    values = [_beside(a, b), _beside(b, a)]
    left, right = (value.shape for value in values)
    if any(m != n and 1 not in (m, n) for m, n in zip(left[::-1], right[::-1], strict=False)):
        raise errors.InvalidArgumentError(
            f"shapes {left} and {right} do not broadcast; "
            "counted from the last, each size must be the other's, or 1"
        )
    # Beside a matrix, a vector is a row.
    return [value[None] if (value.ndim, _ndim(values)) == (1, 2) else value for value in values]


def _ndim(values: list[Value]) -> int:
    return max(value.ndim for value in values)
