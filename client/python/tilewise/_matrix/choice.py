"""The elements that a key with integer arrays or masks chooses: NumPy's advanced indexing."""

import math
from typing import Any

import numpy as np

from tilewise import errors
from tilewise._graph import indexing
from tilewise._graph.graph import Graph
from tilewise._graph.indexing import Selection, Span
from tilewise._graph.node import Node
from tilewise._graph.operations import Shape
from tilewise._graph.transfer import download
from tilewise._matrix import keys
from tilewise._transport.elements import check_dimensions


class Choice:
    """A selection of rows and one of columns, and the `shape` in which the user sees them."""

    def __init__(self, graph: Graph, items: list[Any], shape: Shape) -> None:
        along: list[Any] = []  # What chooses along each axis.
        shapes: list[Shape] = []
        unchecked: list[int] = []
        for item in items:
            if keys.is_mask(item) and not item.ndim:
                shapes.append((int(download(item) if isinstance(item, Node) else item),))
            elif keys.is_mask(item):
                along += keys.mask_positions(graph, item)
                shapes.append(along[-1].shape)
            elif keys.is_array(item):
                unchecked.append(len(along))
                along.append(item)
                shapes.append(item.shape)
            elif isinstance(item, range):
                along.append(Span(item.start, item.step, len(item)))
            elif item is not None:
                along.append(Span(item, 1, 1))
        common = _broadcast(shapes)
        self.shape, arrays_lead = _result_shape(items, common)
        # In a[True, :, j], the columns come first.
        self._turned = arrays_lead and [*map(keys.is_array, along)] == [False, True]
        check_dimensions("the result of this index", len(self.shape))
        for axis in unchecked if math.prod(common) else ():
            along[axis] = keys.checked_positions(graph, along[axis], shape[axis], axis)
        if math.prod(self.shape):
            along = along[::-1] if self._turned else along
            self._select(*[*along, Span(0, 1, 1), Span(0, 1, 1)][:2], common=common)

    def take(self, node: Node) -> Node:
        if not math.prod(self.shape):
            return indexing.full(node.graph, self.shape, np.zeros((), node.dtype))
        return indexing.take(self._turn(node), self._rows, self._cols, self.shape, self._pointwise)

    def put(self, node: Node, values: Node, accumulate: bool = False) -> Node:
        """`values` broadcasts to `shape`, which has elements."""
        block = indexing.block_shape(self._rows, self._cols, self._pointwise)
        if block == self.shape:
            values = values[None] if values.ndim == 1 else values
        elif values.size > 1:
            values = indexing.reshape(indexing.broadcast_to(values, self.shape), block)
        rows, cols = self._rows, self._cols
        changed = indexing.put(self._turn(node), rows, cols, values, self._pointwise, accumulate)
        return self._turn(changed)

    def _turn(self, node: Node) -> Node:
        return indexing.transpose(node) if self._turned else node

    def _select(self, rows: Selection, cols: Selection, *, common: Shape) -> None:
        self._pointwise = False
        if isinstance(rows, Node) and isinstance(cols, Node):
            # A column of rows beside a row of columns, as from np.ix_, is a block.
            is_block = rows.shape[1:] == (1,) and cols.shape[:-1] in ((), (1,))
            if not is_block:
                self._pointwise = True
                rows, cols = (indexing.broadcast_to(side, common) for side in (rows, cols))
        self._rows, self._cols = (
            indexing.reshape(side, (side.size,)) if isinstance(side, Node) else side
            for side in (rows, cols)
        )


def _broadcast(shapes: list[Shape]) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise errors.IndexingError(
            f"index arrays of the shapes {' and '.join(map(str, shapes))} do not broadcast"
        ) from None


def _result_shape(items: list[keys.Item], common: Shape) -> tuple[Shape, bool]:
    """The arrays' dimensions take their place if they stand together, and otherwise lead."""
    sizes = [1 if item is None else len(item) if isinstance(item, range) else -1 for item in items]
    places = [position for position, size in enumerate(sizes) if size < 0]
    are_apart = places[-1] - places[0] >= len(places)
    first = 0 if are_apart else places[0]
    others = [size for size in sizes if size >= 0]
    return (*others[:first], *common, *others[first:]), are_apart
