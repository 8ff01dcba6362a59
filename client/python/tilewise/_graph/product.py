"""Records matrix products, with the rules of `numpy.matmul` for vectors."""

from typing import Any

import numpy as np

from tilewise import errors
from tilewise._graph import elementwise, pieces
from tilewise._graph.graph import Graph
from tilewise._graph.node import Node, StoredMatrix, Value
from tilewise._graph.operands import Operands
from tilewise._graph.operations import Product, Reduction, Shape
from tilewise._transport.elements import DType, stored_dtype

_INT64 = np.dtype(np.int64)


def matmul(graph: Graph, a: Value, b: Value) -> Node:
    shape = product_shape(a.shape, b.shape)
    left: Any = a
    right: Any = b
    is_row = len(a.shape) == 1  # A vector on the left is a row, and so is the product.
    if is_row and shape:
        left = a[None]
    ready = (
        isinstance(left, Node)
        and isinstance(right, Node)
        and left.graph is right.graph
        and left.dtype is right.dtype
        and left.dtype.kind in "fc"
        and left.source is not None
        and right.source is not None
    )
    if not shape:
        return _sum_of_products(left, right, left.dtype) if ready else dot(graph, a, b)
    size, dtype = 0, left.dtype
    if not ready:
        dtype = _product_type(a, b)
        (left, right), size = _nodes(graph, [left, right], dtype)
        converted = [side for side in (left, right) if side.dtype != dtype or dtype.kind in "bi"]
        if len(shape) == 1 and any(side.ndim == 2 and side.size > shape[0] for side in converted):
            return _sums_along(left, right, is_row, dtype, size)
    operation = Product(left.source, right.source, (left, right), shape, graph.precision_piece)
    operation.takes_factors = ready or not converted
    result = StoredMatrix(graph, operation, shape, dtype, is_row)
    m, k = left.shape
    n = shape[-1] if len(b.shape) == 2 else 1
    graph.record(operation, 2 * m * n * k / graph.client.flops_per_second, size)
    elementwise.check_room(result, left.nbytes + right.nbytes + result.nbytes)
    return result


def dot(graph: Graph, a: Value, b: Value) -> Node:
    """The sum of a·b over all elements. As an expression, it fuses with what made them."""
    dtype = _product_type(a, b)
    (left, right), size = _nodes(graph, [a, b], dtype)
    return _sum_of_products(left, right, dtype, size)


def _product_type(a: Value, b: Value) -> DType:
    return stored_dtype(np.result_type(a.dtype, b.dtype))


def _nodes(graph: Graph, values: list[Value], dtype: DType) -> tuple[list[Any], int]:
    """With their inline bytes. What is on the pool keeps its type."""
    operands = Operands(graph, values, dtype, promotes=True)
    return operands.nodes(), operands.inline_bytes


def _sums_along(left: Any, right: Any, is_row: bool, dtype: DType, size: int) -> Node:
    """A matrix times a vector as an expression, which converts each element as it reads it."""
    if is_row:
        return _sum_of_products(left[0], right, dtype, size, axis=0)
    return _sum_of_products(right[None], left, dtype, size, axis=1)


def _sum_of_products(a: Any, b: Any, dtype: DType, size: int = 0, axis: int | None = None) -> Node:
    """Of two nodes whose types promote to `dtype`. The second has the shape of the terms."""
    if a.source is None:
        a = elementwise.operand(a, a.dtype)
    fields = pieces.reduction("SUM", axis)
    total = Reduction((a.source, b.source), (a, b), b.shape, fields, axis is not None)
    shape = () if axis is None else (b.shape[1 - axis],)
    counts = dtype.kind == "b"
    result = StoredMatrix(a.graph, total, shape, _INT64 if counts else dtype, axis == 0)
    a.graph.record(total, 0, size)
    return elementwise.convert(result, dtype) if counts else result


def product_shape(left: Shape, right: Shape) -> Shape:
    if not left or not right:
        raise errors.InvalidArgumentError(
            f"cannot multiply shapes {left} and {right}; give a single number as alpha"
        )
    if left[-1] != right[0]:
        raise errors.InvalidArgumentError(
            f"cannot multiply shapes {left} and {right}; "
            f"the inner sizes {left[-1]} and {right[0]} must match"
        )
    return left[:-1] + right[1:]
