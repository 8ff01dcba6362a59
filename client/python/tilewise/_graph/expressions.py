"""The steps behind a handle's operators, which a session's `combine` and `multiply` share."""

from typing import TypeGuard

import numpy as np
from google.protobuf.message import Message

from tilewise import errors
from tilewise._graph.graph import Graph
from tilewise._graph.node import Node, Value
from tilewise._graph.steps import submit
from tilewise._transport.elements import as_array, pool_dtype
from tilewise._transport.options import Layout, Precision, number
from tilewise.v1.blas_pb2 import Multiply
from tilewise.v1.elements_pb2 import Combine, MultiplyElements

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
    message = Combine(alpha=number(alpha), beta=number(beta), gamma=number(gamma))
    left, right = (_beside(a, None), None) if b is None else _broadcast(a, b)
    ndim = max(left.ndim, 0 if right is None else right.ndim)
    if complex(gamma) and ndim != 2:
        raise errors.InvalidArgumentError(
            f"gamma adds to a diagonal, which a {ndim}-D result does not have"
        )
    return submit(graph, message, [ndim], layout, a=left, b=right)[0]


def multiply(graph: Graph, a: Node, b: Term) -> Node:
    if is_python_number(b) and np.result_type(a.dtype, b) == a.dtype:
        return combine(graph, a, alpha=b)
    return binary(graph, MultiplyElements(), a, b)


def binary(graph: Graph, operation: Message, a: Term, b: Term) -> Node:
    """An operation on pairs of elements, with NumPy's broadcasting."""
    a, b = _broadcast(a, b)
    return submit(graph, operation, [max(a.ndim, b.ndim)], a=a, b=b)[0]


def matmul(
    graph: Graph,
    message: Multiply,
    a: Value,
    b: Value,
    c: Value | None = None,
    layout: Layout | None = None,
    precision: Precision | None = None,
) -> Node:
    """α·a·b + β·c, with the rules of `numpy.matmul` for vectors."""
    shape = _product_shape(a, b)
    if c is None and (message.beta.real or message.beta.imag):
        raise errors.InvalidArgumentError("beta is not 0, so c is needed")
    if c is not None and c.shape != shape:
        raise errors.InvalidArgumentError(
            f"c has shape {c.shape} but the product has shape {shape}"
        )
    if a.ndim == 1:  # A vector on the left is a row, and so is the product.
        a, c = a[None], None if c is None else c[None]
    return submit(graph, message, [len(shape)], layout, precision, a=a, b=b, c=c)[0]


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


def _broadcast(a: Term, b: Term) -> tuple[Value, Value]:
    """Checked here as well as by the service, so that a mistake costs no upload."""
    a, b = _beside(a, b), _beside(b, a)
    if any(m != n and 1 not in (m, n) for m, n in zip(a.shape[::-1], b.shape[::-1], strict=False)):
        raise errors.InvalidArgumentError(
            f"shapes {a.shape} and {b.shape} do not broadcast; "
            "counted from the last, each size must be the other's, or 1"
        )
    # Beside a matrix, a vector is a row.
    ndims = a.ndim, b.ndim
    return a[None] if ndims == (1, 2) else a, b[None] if ndims == (2, 1) else b
