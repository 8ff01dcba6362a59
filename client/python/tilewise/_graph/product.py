"""Records matrix products, with the rules of `numpy.matmul` for vectors."""

from typing import Any

from tilewise import errors
from tilewise._graph import elementwise, pieces
from tilewise._graph.arrays import Arrays
from tilewise._graph.graph import Graph
from tilewise._graph.node import Node, StoredMatrix, Value
from tilewise._graph.operands import Operands
from tilewise._graph.operations import Product, Reduction, Shape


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
        return _sum_of_products(left, right) if ready else dot(graph, a, b)
    size = 0
    if not ready:
        operands = Operands(graph, [left, right])
        (left, right), size = operands.nodes(), operands.inline_bytes
    operation = Product(left.source, right.source, (left, right), shape, graph.precision_piece)
    result = StoredMatrix(graph, operation, shape, left.dtype, is_row)
    m, k = left.shape
    n = shape[-1] if len(b.shape) == 2 else 1
    graph.record(operation, 2 * m * n * k / graph.client.flops_per_second, size)
    elementwise.check_room(result, (m * k + k * n + m * n) * left.dtype.itemsize)
    return result


def dot(graph: Graph, a: Value, b: Value) -> Node:
    """The sum of a·b over all elements. As an expression, it fuses with what made them."""
    dtype, arrays = Operands.common_type([a, b]), Arrays(graph)
    left, right = (
        elementwise.operand(side, dtype) if isinstance(side, Node) else arrays.node(side, dtype)
        for side in (a, b)
    )
    left.check_owner(graph)
    right.check_owner(graph)
    return _sum_of_products(left, right, arrays.inline_bytes)


def _sum_of_products(a: Any, b: Any, size: int = 0) -> Node:
    """Of two nodes that have a source, one shape and one type."""
    total = Reduction((a.source, b.source), (a, b), a.shape, pieces.reduction("SUM", None), False)
    result = StoredMatrix(a.graph, total, (), a.dtype)
    a.graph.record(total, 0, size)
    return result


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
