"""What a handle shares with its views, so that a write through one shows in all.

A matrix on the pool never changes. A write records a new one, and points the `Buffer` at it.
"""

from __future__ import annotations

import math
import weakref

from tilewise import errors
from tilewise._graph import indexing, strided
from tilewise._graph.elementwise import apply, convert
from tilewise._graph.graph import sketch
from tilewise._graph.node import Node, StoredMatrix, ViewNode
from tilewise._graph.operations import Result, Shape
from tilewise._graph.strides import Strides
from tilewise._graph.view import View


class Buffer:
    """The present elements of an array. Writers hold the graph's lock for writes.

    `reshape` makes a sibling. Siblings get each other's writes, and each brings them into its own
    shape only when it must.
    """

    # The defaults are on the class, so that a new one costs little.
    _siblings: weakref.WeakSet[Buffer] | None = None
    # The views that are no windows are copies. Each lasts while a handle holds it.
    _copies: dict[Strides, tuple[weakref.ref[StoredMatrix], View]] | None = None

    def __init__(self, node: Node) -> None:
        self.node = node
        self.shape = node.shape

    def whole(self) -> Node:
        node = self.node
        if node.shape == self.shape:
            return node
        with node.graph.lock_for_writes():
            node = indexing.reshape(self.node, self.shape)
            if sketch.get() is None:
                self.node = node
            return node

    def replace(self, node: Node) -> None:
        if sketch.get() is None:
            for buffer in self._siblings or (self,):
                buffer.node, buffer._copies = node, None

    def sibling(self, shape: Shape) -> Buffer:
        with self.node.graph.lock_for_writes():
            other = Buffer(self.node)
            other.shape = shape
            other._siblings = self._siblings = self._siblings or weakref.WeakSet([self])
            self._siblings.add(other)
            return other

    def is_shared_with(self, other: Buffer) -> bool:
        return other in (self._siblings or (self,))

    def read(self, strides: Strides) -> tuple[Node, bool]:
        """A view of the elements, and whether it is of a copy. It needs the lock."""
        node = self._holding(strides)
        if (view := strided.window(node.view, strides)) is not None:
            return ViewNode(node.stored, view), False
        if len(strides.steps) == 2 and abs(strides.steps[0]) < abs(strides.steps[1]):
            upright, is_copy = self.read(strides.transpose())  # It shares its transpose's copy.
            return indexing.transpose(upright), is_copy
        return self._known_copy(strides) or self._new_copy(strides), True

    def write(self, strides: Strides, values: Node) -> None:
        self.replace(strided.write(self._holding(strides), strides, values))

    def _holding(self, strides: Strides) -> Node:
        """The elements, in a sibling's shape if that will do."""
        node = self.node
        if node.shape == self.shape or strided.locate(strides, node.shape):
            return node
        return self.whole()

    def _known_copy(self, strides: Strides) -> Node | None:
        if self._copies and strides in self._copies:
            reference, view = self._copies[strides]
            if (stored := reference()) is not None and stored.result.error is None:
                return ViewNode(stored, view)
        return None

    def _new_copy(self, strides: Strides) -> Node:
        copy = strided.read(self._holding(strides), strides)
        held = {key: known for key, known in (self._copies or {}).items() if known[0]()}
        self._copies = {**held, strides: (weakref.ref(copy.stored), copy.view)}
        return ViewNode(copy.stored, copy.view)


class Region:
    """The elements of a buffer that a view shows. `part` is "real" or "imag" of complex ones."""

    __slots__ = ("_copy", "part", "strides", "writable")

    def __init__(self, strides: Strides, part: str = "", writable: bool = True) -> None:
        self.strides = strides
        self.part = part
        self.writable = writable
        # Its elements, unless they are a window, and the result that they were taken from.
        self._copy: tuple[Node, Result] | None = None

    def read(self, buffer: Buffer) -> Node:
        if (known := self._copy) is not None:
            node, source = known
            if source is buffer.node.stored.result and node.stored.result.error is None:
                return node
        with buffer.node.graph.lock_for_writes():
            node, is_copy = buffer.read(self.strides)
            if self.part:
                node, is_copy = apply(node.graph, self.part, node)[...], True
            self._copy = (node, buffer.node.stored.result) if is_copy else None
        return node

    def write(self, buffer: Buffer, values: Node, is_new: bool = False) -> None:
        """`is_new` says that the values have its shape, and that no other handle has them."""
        if not self.writable:
            raise errors.InvalidArgumentError(
                "the assignment's destination is read-only, as in NumPy; write to a .copy()"
            )
        if self.part:
            old = buffer.read(self.strides)[0]
            parts = {part: apply(old.graph, part, old) for part in ("real", "imag")}
            values = _complex(**{**parts, self.part: values})
        if is_new and self.strides == Strides.whole(buffer.shape):
            buffer.replace(values)
        else:
            buffer.write(self.strides, values)
        self._copy = None


def _complex(real: Node, imag: Node) -> Node:
    """i·∞ has a NaN for its real part, so what is not finite is chosen, not multiplied."""
    graph = real.graph
    turned = apply(graph, "multiply", imag, 1j)
    turned = apply(graph, "where", apply(graph, "isnan", imag), complex(0, math.nan), turned)
    for value in math.inf, -math.inf:
        turned = apply(
            graph, "where", apply(graph, "equal", imag, value), complex(0, value), turned
        )
    return apply(graph, "add", real, turned)


# The buffers that stand for a copy of a matrix, and share its elements until either is written.
_borrowers = weakref.WeakKeyDictionary[StoredMatrix, weakref.WeakSet[Buffer]]()


def borrow(buffer: Buffer) -> None:
    _borrowers.setdefault(buffer.node.stored, weakref.WeakSet()).add(buffer)


def end_borrowing(stored: StoredMatrix) -> None:
    """Makes the copies that were put off, before a matrix is named or deleted."""
    with stored.graph.lock_for_writes():
        for buffer in _borrowers.pop(stored, ()):
            if buffer.node.stored is stored:
                buffer.replace(convert(buffer.node, stored.dtype))
