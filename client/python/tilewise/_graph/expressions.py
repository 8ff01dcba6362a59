"""The steps behind a handle's operators, which a session's `combine` and `multiply` share."""

from typing import TypeGuard

import numpy as np

from tilewise import errors
from tilewise._graph.graph import Graph
from tilewise._graph.node import Node, Value
from tilewise._graph.steps import submit
from tilewise._transport.elements import as_array, pool_dtype
from tilewise._transport.options import Layout, Precision, checked_axis, number
from tilewise.v1.blas_pb2 import Multiply
from tilewise.v1.elements_pb2 import Combine, DivideElements, Map, MultiplyElements, Reduce
from tilewise.v1.job_pb2 import Step
from tilewise.v1.operand_pb2 import Operand

# One side of an element-wise operator.
Term = Value | complex


def is_python_number(value: object) -> TypeGuard[complex]:
    """These take the precision of what they meet. NumPy's scalars keep theirs."""
    return isinstance(value, int | float | complex) and not isinstance(value, np.generic)


def combine(
    graph: Graph,
    a: Term,
    b: Term | None = None,
    alpha: complex = 1,
    beta: complex = 1,
    gamma: complex = 0,
    layout: Layout | None = None,
) -> Node:
    """α·a + β·b + γ·I"""
    alpha, beta, gamma = numbers = complex(alpha), complex(beta), complex(gamma)
    values = [_beside(a, None)] if b is None else _broadcast(a, b)
    ndim = _ndim(values)
    if gamma and ndim != 2:
        raise errors.InvalidArgumentError(
            f"gamma adds to a diagonal, which a {ndim}-D result does not have"
        )

    def make_step(a: Operand, b: Operand | None = None) -> Step:
        terms = Combine(a=a, b=b, alpha=number(alpha), beta=number(beta), gamma=number(gamma))
        return Step(combine=terms)

    return submit(graph, make_step, values, ndims=[ndim], numbers=numbers, layout=layout)[0]


def multiply(graph: Graph, a: Node, b: Term) -> Node:
    if is_python_number(b) and np.result_type(a.dtype, b) == a.dtype:
        return combine(graph, a, alpha=b)

    def make_step(a: Operand, b: Operand) -> Step:
        return Step(multiply_elements=MultiplyElements(a=a, b=b))

    values = _broadcast(a, b)
    return submit(graph, make_step, values, ndims=[_ndim(values)])[0]


def divide(graph: Graph, a: Term, b: Term) -> Node:
    def make_step(a: Operand, b: Operand) -> Step:
        return Step(divide_elements=DivideElements(a=a, b=b))

    values = _broadcast(a, b)
    return submit(graph, make_step, values, ndims=[_ndim(values)])[0]


def apply(graph: Graph, function: str, a: Node) -> Node:
    """`function` is the name of the protocol's enum value."""
    return submit(graph, lambda a: Step(map=Map(a=a, function=function)), [a], ndims=[a.ndim])[0]


def reduce(
    graph: Graph, reduction: str, a: Node, axis: int | None = None, keepdims: bool = False
) -> Node:
    """`reduction` is the name of the protocol's enum value."""
    axis = None if axis is None else checked_axis(axis, a.shape)
    if a.ndim == 1:
        axis = None

    def make_step(a: Operand) -> Step:
        return Step(reduce=Reduce(a=a, reduction=reduction, axis=axis))

    return submit(graph, make_step, [a], ndims=[a.ndim if keepdims else int(axis is not None)])[0]


def matmul(
    graph: Graph,
    a: Value,
    b: Value,
    alpha: complex = 1,
    beta: complex = 0,
    c: Value | None = None,
    layout: Layout | None = None,
    precision: Precision | None = None,
    **flags: bool,
) -> Node:
    """α·a·b + β·c, with the rules of `numpy.matmul` for vectors. `flags` are the message's."""
    shape = _product_shape(a, b)
    if c is None and beta:
        raise errors.InvalidArgumentError("beta is not 0, so c is needed")
    if c is not None and c.shape != shape:
        raise errors.InvalidArgumentError(
            f"c has shape {c.shape} but the product has shape {shape}"
        )
    if a.ndim == 1:  # A vector on the left is a row, and so is the product.
        a, c = a[None], None if c is None else c[None]

    def make_step(a: Operand, b: Operand, c: Operand | None) -> Step:
        terms = Multiply(a=a, b=b, c=c, alpha=number(alpha), beta=number(beta), **flags)
        return Step(multiply=terms)

    values, ndims, numbers = [a, b, c], [len(shape)], [alpha, beta]
    return submit(
        graph, make_step, values, ndims=ndims, numbers=numbers, layout=layout, precision=precision
    )[0]


def _product_shape(a: Value, b: Value) -> tuple[int, ...]:
    """Checked here as well as by the service, so that a mistake costs no upload."""
    if not a.ndim or not b.ndim:
        raise errors.InvalidArgumentError(
            f"cannot multiply shapes {a.shape} and {b.shape}; give a single number as alpha"
        )
    if a.shape[-1] != b.shape[0]:
        raise errors.InvalidArgumentError(
            f"cannot multiply shapes {a.shape} and {b.shape}; "
            f"the inner sizes {a.shape[-1]} and {b.shape[0]} must match"
        )
    return (*a.shape[:-1], *b.shape[1:])


def _beside(term: Term, other: Term | None) -> Value:
    """A Python number becomes an array in the precision of the other side."""
    if isinstance(term, Node | np.ndarray):
        return term
    if isinstance(other, Node | np.ndarray):
        return np.asarray(term, np.result_type(pool_dtype(other.dtype), term))
    return as_array(term)


def _broadcast(a: Term, b: Term) -> list[Value]:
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
