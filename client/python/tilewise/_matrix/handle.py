"""What a handle is: its attributes, its views and its writes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from tilewise import errors
from tilewise._graph import indexing, strided
from tilewise._graph.arrays import resident
from tilewise._graph.elementwise import Term, apply, convert
from tilewise._graph.graph import Graph
from tilewise._graph.node import Node, Value
from tilewise._graph.operations import Shape
from tilewise._graph.strides import Strides
from tilewise._matrix import memory
from tilewise._matrix.device import Device
from tilewise._matrix.flags import Flags
from tilewise._matrix.memory import Buffer, Region
from tilewise._transport.elements import DType, as_array, check_dimensions, stored_dtype


class Handle:
    """The base of `Matrix`. It shows a whole buffer or, if it is a view, a region of one."""

    __slots__ = ("__weakref__", "_buffer", "_region")

    def __init__(self, node: Node) -> None:
        self._buffer = Buffer(node)
        self._region: Region | None = None

    @property
    def _node(self) -> Node:
        """Its present value, which no later write changes."""
        buffer = self._buffer
        if self._region is not None:
            return self._region.read(buffer)
        node = buffer.node
        return node if node.shape is buffer.shape else buffer.whole()

    @property
    def _graph(self) -> Graph:
        return self._buffer.node.graph

    @property
    def _strides(self) -> Strides:
        return Strides.whole(self._buffer.shape) if self._region is None else self._region.strides

    @property
    def device(self) -> Device:
        """The session, as the Array API's `device=` takes it."""
        return Device(self._graph)

    @property
    def shape(self) -> Shape:
        return self._buffer.shape if self._region is None else self._region.strides.shape

    @property
    def dtype(self) -> DType:
        dtype = self._buffer.node.dtype
        return np.finfo(dtype).dtype if self._region is not None and self._region.part else dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def flags(self) -> Flags:
        if (region := self._region) is None:
            region = Region(self._strides)
        orders = region.strides, region.strides.transpose()
        by_rows, by_columns = (order.is_contiguous and not region.part for order in orders)
        return Flags(by_rows, by_columns, self._region is None, region.writable)

    @property
    def T(self) -> Self:
        """The transpose, as a view."""
        return self._view(self._strides.transpose())

    @property
    def mT(self) -> Self:
        """The same, for two dimensions only."""
        return self._2d("mT").T

    @property
    def H(self) -> Self:
        """The conjugate transpose."""
        return self.T.conj()

    @property
    def real(self) -> Self:
        """The real parts, as a view."""
        if self.dtype.kind == "c":
            return self._view(self._strides, "real")._read_now()
        return self._view(self._strides)

    @real.setter
    def real(self, values: Any) -> None:
        self.real._assign(values)

    @property
    def imag(self) -> Self:
        """The imaginary parts, as a view. Those of a real matrix are read-only zeros."""
        if self.dtype.kind == "c":
            return self._view(self._strides, "imag")._read_now()
        zeros = type(self)(apply(self._graph, "imag", self._node))
        return zeros._view(zeros._strides, writable=False)

    @imag.setter
    def imag(self, values: Any) -> None:
        if self.dtype.kind != "c":
            raise errors.ElementTypeError(f"a {self.dtype} matrix has no imaginary part to set")
        self.imag._assign(values)

    def conj(self) -> Self:
        """The complex conjugate. It moves no data, but as in NumPy it shows no later write."""
        if self.dtype.kind == "c":
            return type(self)(self._node.conj())
        return self._view(self._strides)

    conjugate = conj

    def copy(self, order: str = "C") -> Self:
        """An unnamed matrix of its own with the same values, made on the pool."""
        return type(self)(convert(self._node, self.dtype))

    def _lazy_copy(self) -> Self:
        """A copy that costs nothing, where only this session can delete the source."""
        node = self._node
        if node.stored.name or node.stored.hold_id or node.size < node.stored.size:
            return self.copy()
        copy = type(self)(node[...])
        memory.borrow(copy._buffer)
        return copy

    def _view(self, strides: Strides, part: str = "", writable: bool = True) -> Self:
        view = object.__new__(type(self))
        if (own := self._region) is not None:
            part, writable = part or own.part, writable and own.writable
        view._buffer, view._region = self._buffer, Region(strides, part, writable)
        return view

    def _read_now(self) -> Self:
        """A view that is no window then has its own elements, even if its source is deleted."""
        _ = self._node
        return self

    def _reshaped(self, shape: Shape) -> Self | None:
        """A view, or None where NumPy has to copy."""
        check_dimensions(f"the shape {shape}", len(shape))
        if (strides := self._strides.reshape(shape)) is None:
            return None
        view, buffer = self._view(strides), self._buffer
        is_whole = strides == Strides.whole(shape) and strides.size == buffer.node.size
        if is_whole and strides.size and strided.locate(strides, buffer.shape) is None:
            view._buffer = buffer.sibling(shape)
        return view

    def _assign(self, values: object) -> None:
        """self[...] = values."""
        if isinstance(values, Handle) and values._shows_the_same_as(self):
            return  # `a[i] += b` has written through the view that it now assigns.
        node = assigned(self._graph, values, self.dtype, self.shape)
        with self._graph.lock_for_writes():
            if self._region is None:
                self._buffer.write(self._strides, node)
            else:
                self._region.write(self._buffer, node)

    def _replace(self, node: Node) -> None:
        """Takes over a new node of its own shape and type. The caller holds the lock for writes."""
        if self._region is None:
            self._buffer.replace(node)
        else:
            self._region.write(self._buffer, node, is_new=True)

    def _shows_the_same_as(self, other: Handle) -> bool:
        own, theirs = self._region, other._region
        return (
            self._buffer is other._buffer
            and own is not None
            and theirs is not None
            and (own.strides, own.part, True) == (theirs.strides, theirs.part, theirs.writable)
        )

    def _2d(self, name: str) -> Self:
        if self.ndim != 2:
            raise errors.InvalidArgumentError(
                f"{name} needs a 2-D matrix, not the shape {self.shape}"
            )
        return self


def as_value(value: object) -> Value:
    """A handle's node, or anything else as a checked array. A list of handles is stacked."""
    if isinstance(value, Handle):
        return value._node
    if isinstance(value, list | tuple) and (first := first_handle(value)) is not None:
        return _stack([as_node(first._graph, item) for item in value])
    return as_array(value)


def as_term(value: object) -> Term:
    """Like `as_value`, but a Python number stays one. NumPy's scalars keep their precision."""
    if type(value) in (float, int, complex, bool):
        return value  # type: ignore[return-value]
    return value._node if isinstance(value, Handle) else as_value(value)


def as_node(graph: Graph, value: object) -> Node:
    """Like `as_value`, but an array goes to the pool, and its integers stay integers."""
    return on_pool(graph, as_value(value))


def on_pool(graph: Graph, value: Value) -> Node:
    if not isinstance(value, Node):
        return resident(graph, value, stored_dtype(value.dtype))
    value.check_owner(graph)
    return value


def first_handle(values: Sequence[object]) -> Handle | None:
    """Among the values, or within their lists and tuples."""
    if set(map(type, values)) <= {float, int}:
        return None
    for value in values:
        found = first_handle(value) if isinstance(value, list | tuple) else value
        if isinstance(found, Handle):
            return found
    return None


def check_one_shape(parts: Sequence[Handle] | Sequence[Node]) -> None:
    if len(shapes := {part.shape for part in parts}) > 1:
        raise errors.InvalidArgumentError(
            f"only arrays of one shape can be stacked, not {' and '.join(map(str, sorted(shapes)))}"
        )


def _stack(nodes: Sequence[Node]) -> Node:
    check_one_shape(nodes)
    dtype = np.result_type(*{node.dtype for node in nodes})
    return indexing.concatenate([node[None] for node in nodes], 0, dtype)


def assigned(graph: Graph, values: object, dtype: DType, shape: Shape) -> Node:
    """The values as an assignment to elements of this type and shape takes them."""
    value = as_value(values)
    check_cast(value.dtype, dtype)
    own = value.shape
    while len(own) > len(shape) and own[0] == 1:
        own = own[1:]
    check_broadcast(own, shape)
    if not isinstance(value, Node):
        # A Python number that does not fit is an error, where an array's elements wrap.
        array = value if isinstance(values, np.ndarray) else np.asarray(values, dtype)
        return resident(graph, array.reshape(own), dtype)
    value.check_owner(graph)
    node = indexing.reshape(value, own)
    return node if node.dtype == dtype else convert(node, dtype)


def check_broadcast(own: Shape, shape: Shape) -> None:
    sides = zip(own[::-1], shape[::-1], strict=False)
    if len(own) > len(shape) or any(size not in (1, wanted) for size, wanted in sides):
        raise errors.InvalidArgumentError(f"the shape {own} does not broadcast to {shape}")


def check_cast(source: DType, target: DType) -> None:
    if source.kind == "c" and target.kind not in "cb":
        raise errors.ElementTypeError(
            f"converting {source} to {target} would discard the imaginary part; use .real"
        )


def check_output(name: str, result: Handle | Node, out: Any, casting: Any = "same_kind") -> None:
    """NumPy's rules for what a ufunc may write into `out`."""
    if result.dtype != out.dtype and not np.can_cast(result.dtype, out.dtype, casting):
        raise errors.ElementTypeError(
            f"the {result.dtype} result of {name} cannot go into {out.dtype} elements with "
            f"casting={casting!r}; write a = a + b in place of a += b, or convert with astype"
        )
    if result.shape != out.shape:
        check_broadcast(result.shape, out.shape)
