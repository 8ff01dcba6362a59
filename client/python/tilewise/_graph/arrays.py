"""Gives an operation the arrays that are among its operands."""

import numpy as np

from tilewise import errors
from tilewise._graph import pieces
from tilewise._graph.graph import Graph, sketch
from tilewise._graph.node import Node, StoredMatrix
from tilewise._graph.operations import Call, Elementwise, Plain, Result, Shape
from tilewise._graph.transfer import upload
from tilewise._transport.elements import ELEMENT_TYPES, Array, DType, as_2d, on_wire
from tilewise._transport.upload import array_blocks
from tilewise.v1.elements_pb2 import Fill
from tilewise.v1.job_pb2 import Step
from tilewise.v1.matrix_pb2 import ELEMENT_ORDER_COLUMN_MAJOR, InlineMatrix
from tilewise.v1.operand_pb2 import Operand

# Up to this size an array travels inside the request.
_MAX_INLINE_BYTES = 256 << 10
# Up to this size all of an operation's arrays together do.
_MAX_INLINE_TOTAL_BYTES = 2 << 20


class Arrays:
    """Copies one operation's arrays at once, so that the program may change them afterwards."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._uploads: dict[tuple[int, DType], tuple[Array, Node]] = {}
        self.inline_bytes = 0

    def node(self, array: Array, dtype: DType) -> Node:
        size = array.size * dtype.itemsize
        if size <= min(_MAX_INLINE_BYTES, _MAX_INLINE_TOTAL_BYTES - self.inline_bytes):
            self.inline_bytes += size
            return StoredMatrix(self._graph, _inline(as_2d(array), dtype), array.shape, dtype)
        if sketch.get() is not None:
            zeros = stand_in(array.shape, dtype)
            node = StoredMatrix(self._graph, zeros, array.shape, dtype)
            self._graph.record(zeros)
            return node
        if (key := (id(array), dtype)) not in self._uploads:
            blocks = array_blocks(array, dtype)
            self._uploads[key] = array, upload(self._graph, blocks, dtype, array.shape)
        return self._uploads[key][1]


def resident(graph: Graph, array: Array, dtype: DType) -> Node:
    """A matrix of its own with the array's elements, for any number of later operations."""
    if array.dtype == np.uint64 and dtype.kind == "i" and array.max(initial=0) >> 63:
        raise errors.ElementTypeError(f"{array.max()} does not fit in int64; convert to float64")
    arrays = Arrays(graph)
    node = arrays.node(array, dtype)
    if array.size and not arrays.inline_bytes:
        return node
    copy = Elementwise("astype", [node.stored.result], node, node.shape)
    copy.element_type = ELEMENT_TYPES[dtype]
    result = StoredMatrix(graph, copy, node.shape, dtype)
    graph.record(copy, 0, arrays.inline_bytes)
    return result


def stand_in(shape: Shape, dtype: DType) -> Plain:
    """Zeros that take an operand's place in a plan."""
    rows, cols = (*shape, 1, 1)[:2]
    fill = Fill(type=ELEMENT_TYPES[dtype], rows=rows, cols=cols).SerializeToString()
    return Plain(Call(pieces.key(Step.DESCRIPTOR, "fill"), fill, ()), (), None)


def _inline(array: Array, dtype: DType) -> Result:
    inline = InlineMatrix(
        type=ELEMENT_TYPES[dtype],
        rows=array.shape[0],
        cols=array.shape[1],
        order=ELEMENT_ORDER_COLUMN_MAJOR,
        data=np.asarray(array, on_wire(dtype)).tobytes("F"),
    )
    result = Result()
    result.reference = Operand(inline_matrix=inline).SerializeToString()
    return result
