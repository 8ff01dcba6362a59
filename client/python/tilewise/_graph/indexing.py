"""Records the steps that choose, move and order elements. They take all six types."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tilewise._graph.arrays import resident
from tilewise._graph.elementwise import apply, operand, reduce
from tilewise._graph.graph import Graph
from tilewise._graph.node import Node, ViewNode
from tilewise._graph.operations import Shape
from tilewise._graph.steps import record
from tilewise._graph.transfer import download
from tilewise._transport.elements import ELEMENT_TYPES, Array, DType
from tilewise._transport.options import number
from tilewise.v1 import indexing_pb2
from tilewise.v1.elements_pb2 import Concatenate, Fill

INT64 = np.dtype(np.int64)
MAX_PARTS = 1000
# A step's numbers are doubles, which hold the integers up to here.
MAX_EXACT_INTEGER = 1 << 53


class Span(NamedTuple):
    """The positions start, start + step, and so on."""

    start: int
    step: int
    size: int


# Positions along one axis. A node is an int64 vector.
Selection = Span | Node


def everything(size: int) -> Span:
    return Span(0, 1, size)


def take(node: Node, rows: Selection, cols: Selection, shape: Shape, pointwise: bool) -> Node:
    """The selected block, or the elements (rows[i], cols[i]), read row after row into `shape`."""
    fields, indices = _selections(rows, cols)
    message = indexing_pb2.Take(pointwise=pointwise, **fields)
    block = block_shape(rows, cols, pointwise)
    if _long_sides(block) == _long_sides(shape) and (len(shape) < 2 or block == shape):
        is_row = len(shape) == 1 and block[1] != 1
        return record(node.graph, message, shape, node.dtype, is_row, a=_read(node), **indices)
    return reshape(record(node.graph, message, block, node.dtype, a=_read(node), **indices), shape)


def put(
    node: Node,
    rows: Selection,
    cols: Selection,
    values: Node,
    pointwise: bool,
    accumulate: bool = False,
) -> Node:
    """The node with what `take` would give replaced. `values` broadcasts, a vector as a column."""
    fields, indices = _selections(rows, cols)
    message = indexing_pb2.Put(pointwise=pointwise, accumulate=accumulate, **fields)
    operands = {"a": _read(node), "values": operand(values, node.dtype), **indices}
    return record(node.graph, message, node.shape, node.dtype, False, **operands)


def block_shape(rows: Selection, cols: Selection, pointwise: bool) -> Shape:
    return rows.size, 1 if pointwise else cols.size


def nonzero(node: Node) -> Node:
    """The positions, counted row after row. It waits for their number."""
    count = int(download(reduce(operand(node, np.dtype(bool)), "SUM")))
    return record(node.graph, indexing_pb2.Nonzero(count=count), (count,), INT64, a=_read(node))


def unravel(positions: Node, width: int) -> tuple[Node, Node]:
    """The rows and the columns of positions that are counted row after row."""
    graph = positions.graph
    return apply(graph, "floor_divide", positions, width), apply(
        graph, "remainder", positions, width
    )


def reshape(node: Node, shape: Shape) -> Node:
    """A view, if only sides of length 1 come or go."""
    if node.shape == shape:
        return node
    if _long_sides(node.shape) == _long_sides(shape):
        bare = node[tuple(0 if size == 1 else slice(None) for size in node.shape)]
        return bare[tuple(None if size == 1 else slice(None) for size in shape)]
    rows, cols = (*shape, 1)[:2]
    message = indexing_pb2.Reshape(rows=rows, cols=cols)
    return record(node.graph, message, shape, node.dtype, a=_read(node))


def transpose(node: Node) -> Node:
    return ViewNode(node.stored, node.view.transpose())


def broadcast_to(node: Node, shape: Shape) -> Node:
    padded = reshape(node, (1,) * (len(shape) - node.ndim) + node.shape)
    if padded.shape == shape:
        return padded
    sides = zip((*padded.shape, 1)[:2], (*shape, 1)[:2], strict=True)
    rows, cols = (Span(0, int(own > 1), size) for own, size in sides)
    return take(padded, rows, cols, shape, pointwise=False)


def arange(graph: Graph, count: int) -> Node:
    return record(graph, indexing_pb2.Range(count=count), (count,), INT64)


def full(graph: Graph, shape: Shape, value: Array) -> Node:
    """`value` is 0-D, and has one of the pool's types."""
    item = value.item()
    if value.dtype == INT64 and abs(item) > MAX_EXACT_INTEGER:
        return broadcast_to(resident(graph, value, INT64), shape)
    rows, cols = (*shape, 1, 1)[:2]
    message = Fill(type=ELEMENT_TYPES[value.dtype], rows=rows, cols=cols, value=number(item))
    return record(graph, message, shape, value.dtype)


def concatenate(parts: Sequence[Node], axis: int, dtype: DType) -> Node:
    """Any number of parts, whose other sizes agree."""
    if len(parts) > MAX_PARTS:
        starts = range(0, len(parts), MAX_PARTS)
        groups = [concatenate(parts[start : start + MAX_PARTS], axis, dtype) for start in starts]
        return concatenate(groups, axis, dtype)
    sizes = list(parts[0].shape)
    sizes[axis] = sum(part.shape[axis] for part in parts)
    converted = [operand(part, dtype) for part in parts]
    return record(parts[0].graph, Concatenate(axis=axis), tuple(sizes), dtype, parts=converted)


def sort(node: Node, axis: int, descending: bool = False, positions: bool = False) -> Node:
    message = indexing_pb2.Sort(axis=axis, descending=descending, positions=positions)
    return record(
        node.graph, message, node.shape, INT64 if positions else node.dtype, a=_read(node)
    )


def search_sorted(ascending: Node, values: Node, right: bool) -> Node:
    dtype = np.result_type(ascending.dtype, values.dtype)
    return record(
        values.graph,
        indexing_pb2.SearchSorted(right=right),
        values.shape,
        INT64,
        sorted=operand(ascending, dtype),
        values=operand(values, dtype),
    )


def scan(node: Node, axis: int, product: bool = False) -> Node:
    message = indexing_pb2.Scan(axis=axis, product=product)
    dtype = INT64 if node.dtype.kind == "b" else node.dtype
    return record(node.graph, message, node.shape, dtype, a=_read(node))


def _read(node: Node) -> Node:
    return operand(node, node.dtype)


def _long_sides(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]


def _selections(rows: Selection, cols: Selection) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields of a message that hold slices, and those that hold operands."""
    fields: dict[str, Any] = {}
    indices: dict[str, Any] = {}
    for name, selection in ("rows", rows), ("cols", cols):
        if isinstance(selection, Span):
            start, step, count = selection
            start, step = start if count else 0, step if count > 1 else 1
            fields[name] = {"slice": {"start": start, "step": step, "count": count}}
        else:
            indices[name] = {"indices": selection}
    return fields, indices
