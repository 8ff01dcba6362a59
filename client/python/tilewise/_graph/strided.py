"""Reads and replaces the elements of a node that `Strides` describe, by the cheapest step."""

import functools
from typing import NamedTuple

import numpy as np

from tilewise._graph import indexing
from tilewise._graph.elementwise import apply, convert, operand
from tilewise._graph.indexing import Span
from tilewise._graph.node import Node, ViewNode
from tilewise._graph.operations import Shape
from tilewise._graph.steps import record
from tilewise._graph.strides import Strides
from tilewise._graph.view import View
from tilewise._transport.window import Window
from tilewise.v1.elements_pb2 import TakeDiagonal


class Place(NamedTuple):
    """Evenly spaced rows and columns. `axes` is as in `View`, and None for a slanted line."""

    rows: Span
    cols: Span
    axes: tuple[int, ...] | None


@functools.lru_cache(4096)
def locate(strides: Strides, shape: Shape) -> Place | None:
    """Where the elements lie in an array of this shape. None if they wrap around its rows."""
    if not strides.size:
        return None
    width = shape[1] if len(shape) == 2 else 1
    row, col = divmod(strides.offset, width)
    moves = []
    for size, step in zip(strides.shape, strides.steps, strict=True):
        down, across = divmod(step, width) if size > 1 else (0, 0)
        if col + across * (size - 1) >= width:
            down, across = down + 1, across - width
        if col + across * (size - 1) < 0:
            return None
        moves.append((down, across))
    for axes in (0, 1), (1, 0):
        shown = axes[: len(moves)]
        if not any(move[1 - axis] for move, axis in zip(moves, shown, strict=True)):
            spans = [Span(row, 1, 1), Span(col, 1, 1)]
            for move, axis, size in zip(moves, shown, strides.shape, strict=True):
                spans[axis] = Span(spans[axis].start, move[axis] if size > 1 else 1, size)
            return Place(spans[0], spans[1], shown)
    if len(moves) == 2:
        return None
    return Place(Span(row, moves[0][0], strides.size), Span(col, moves[0][1], strides.size), None)


@functools.lru_cache(4096)
def window(view: View, strides: Strides) -> View | None:
    """The elements as a window of the same stored matrix, if they are one."""
    place = locate(strides, view.shape)
    if place is None or place.axes is None or (place.rows.step, place.cols.step) != (1, 1):
        return None
    part = Window(place.rows.start, place.cols.start, place.rows.size, place.cols.size)
    if view.transposed:
        axes = tuple([1 - axis for axis in place.axes])
        return View(part.transposed().within(view.window), axes, view.conjugated)
    return View(part.within(view.window), place.axes, view.conjugated)


def read(node: Node, strides: Strides) -> Node:
    if (view := window(node.view, strides)) is not None:
        return ViewNode(node.stored, view)
    if not strides.size:
        return indexing.full(node.graph, strides.shape, np.zeros((), node.dtype))
    if (place := locate(strides, node.shape)) is not None:
        return _read_place(node, place, strides.shape)
    if len(strides.shape) == 2 and (line := strides.reshape((strides.size,))):
        return indexing.reshape(read(node, line), strides.shape)
    if strides.steps == (1,):
        band, run = _band(node.shape, strides)
        return read(indexing.reshape(read(node, band), (band.size,)), run)
    return indexing.take(node, *_coordinates(node, strides), strides.shape, pointwise=True)


def write(node: Node, strides: Strides, values: Node) -> Node:
    """The node with other values in those elements. They have its type, and broadcast."""
    if not strides.size:
        return node
    if strides == Strides.whole(node.shape):
        spread = indexing.broadcast_to(values, node.shape)
        return convert(spread, node.dtype) if spread.stored is values.stored else spread
    if (place := locate(strides, node.shape)) is not None:
        if place.axes == (1,) or place.axes == (1, 0):
            values = indexing.reshape(values, (1,) * (len(place.axes) - values.ndim) + values.shape)
            values = values[None] if values.ndim == 1 else indexing.transpose(values)
        elif len(strides.shape) == 2 and values.ndim == 1:
            values = values[None]
        return indexing.put(node, place.rows, place.cols, values, pointwise=place.axes is None)
    if values.ndim:
        values = indexing.reshape(indexing.broadcast_to(values, strides.shape), (strides.size,))
    if len(strides.shape) == 2 and (line := strides.reshape((strides.size,))):
        return write(node, line, values)
    if strides.steps == (1,):
        band, run = _band(node.shape, strides)
        changed = write(indexing.reshape(read(node, band), (band.size,)), run, values)
        return write(node, band, indexing.reshape(changed, band.shape))
    return indexing.put(node, *_coordinates(node, strides), values, pointwise=True)


def _read_place(node: Node, place: Place, shape: Shape) -> Node:
    rows, cols, axes = place
    if axes is None and (rows.step, cols.step) == (1, 1) and node.dtype.kind in "fc":
        square = node[rows.start : rows.start + rows.size, cols.start : cols.start + cols.size]
        return record(node.graph, TakeDiagonal(), shape, node.dtype, a=operand(square, node.dtype))
    if axes == (1, 0):
        return indexing.transpose(indexing.take(node, rows, cols, shape[::-1], pointwise=False))
    return indexing.take(node, rows, cols, shape, pointwise=axes is None)


def _band(shape: Shape, run: Strides) -> tuple[Strides, Strides]:
    """The whole rows that hold consecutive elements, and those elements' place in them."""
    width = shape[1]
    first, last = run.offset // width, (run.offset + run.size - 1) // width
    band = Strides(first * width, (last - first + 1, width), (width, 1))
    return band, run._replace(offset=run.offset - band.offset)


def _coordinates(node: Node, strides: Strides) -> tuple[Node, Node]:
    """The row and the column of each element."""
    graph = node.graph
    counter = indexing.arange(graph, strides.size)
    row, col = (apply(graph, f, counter, strides.shape[-1]) for f in ("floor_divide", "remainder"))
    down = apply(graph, "multiply", row, strides.steps[0])
    across = apply(graph, "multiply", col, strides.steps[-1])
    positions = apply(graph, "add", apply(graph, "add", down, across), strides.offset)
    return indexing.unravel(positions, (*node.shape, 1)[1])
