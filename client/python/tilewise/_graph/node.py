"""The values that operations take and give."""

from __future__ import annotations

import contextlib
import math
import weakref

from tilewise import errors
from tilewise._graph import pieces
from tilewise._graph.graph import Graph
from tilewise._graph.operations import Part, Result, Shape, Source
from tilewise._graph.view import View
from tilewise._transport.connection import Connection
from tilewise._transport.elements import DTYPES, Array, DType
from tilewise.v1 import matrix_pb2
from tilewise.v1.operand_pb2 import Operand


class Node:
    """A stored matrix, or a view of one. It has a shape, a type and slices, as an array has."""

    __slots__ = ("dtype", "graph", "shape", "source")
    graph: Graph
    shape: Shape
    dtype: DType
    # How an operation reads it, with a vector as a column. None if it must be conjugated first.
    source: Source | None

    @property
    def stored(self) -> StoredMatrix:
        raise NotImplementedError

    @property
    def view(self) -> View:
        raise NotImplementedError

    @property
    def is_view(self) -> bool:
        """Even if it shows the whole matrix as it is."""
        return self.stored is not self

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __getitem__(self, key: object) -> Node:
        return ViewNode(self.stored, self.view.select(key))

    def conj(self) -> Node:
        return ViewNode(self.stored, self.view.conjugate() if self.dtype.kind == "c" else self.view)

    def __repr__(self) -> str:
        return self.describe(self.shape, self.dtype, False)

    def describe(self, shape: Shape, dtype: DType, is_view: bool) -> str:
        """As users know it: by its handle, or by that of a view of it."""
        stored, layout = self.stored, "unknown"
        with contextlib.suppress(errors.Error):
            layout = stored.layout
        return (
            f"<tilewise.Matrix {'view of ' if is_view or self.is_view else ''}{stored.label}: "
            f"shape {shape}, {dtype}, {layout} layout, on {stored.connection.address}>"
        )

    def check_owner(self, graph: Graph) -> None:
        if self.graph is not graph:
            raise errors.InvalidArgumentError(
                f"{self!r} belongs to another session; name it with persist() and find it with "
                "matrix(), or copy it with upload()"
            )


class StoredMatrix(Node):
    """The session's claim on a matrix that it made or found. The claim ends with this object.

    The service frees a matrix that has neither a claim nor a name, and a result whose claim ends
    before it is sent may never be stored. `is_row` says that a vector is stored as one row.
    """

    # The defaults are on the class, so that a new one costs little.
    name: str | None = None
    history_slots = 0
    hold_id = 0
    _is_row = False

    def __init__(
        self, graph: Graph, result: Result, shape: Shape, dtype: DType, is_row: bool = False
    ) -> None:
        self.graph = graph
        self.result = self.source = result
        self.shape = shape
        self.dtype = dtype
        result.owner = weakref.ref(self)
        if is_row:
            self._is_row = True
            self.source = ViewNode(self, self.view).source

    @classmethod
    def of_spec(
        cls, graph: Graph, result: Result, spec: matrix_pb2.MatrixSpec, ndim: int
    ) -> StoredMatrix:
        shape = ((), (spec.rows * spec.cols,), (spec.rows, spec.cols))[ndim]
        stored = cls(graph, result, shape, DTYPES[spec.type], ndim == 1 and spec.cols != 1)
        stored.history_slots = spec.history_slots
        return stored

    @classmethod
    def claim(
        cls, graph: Graph, matrix: matrix_pb2.Matrix, *, ndim: int | None = None
    ) -> StoredMatrix:
        """Takes over a matrix that a call has made or found."""
        result = Result()
        result.id, result.layout, result.ready = matrix.id, matrix.spec.layout, True
        result.reference = Operand(id=matrix.id).SerializeToString()
        if ndim is None:
            ndim = 1 if matrix.vector else 2
        stored = cls.of_spec(graph, result, matrix.spec, ndim)
        stored.name, stored.hold_id = matrix.name or None, matrix.hold_id
        graph.claims.add(stored, matrix.hold_id or matrix.id)
        return stored

    @property
    def stored(self) -> StoredMatrix:
        return self

    @property
    def view(self) -> View:
        return View.whole(self.shape, self._is_row)

    @property
    def connection(self) -> Connection:
        return self.graph.client.connection

    @property
    def id(self) -> int:
        return self._accepted().id

    @property
    def layout(self) -> str:
        return matrix_pb2.Layout.Name(self._accepted().layout).removeprefix("LAYOUT_").lower()

    @property
    def label(self) -> str:
        return repr(self.name) if self.name else f"#{self.result.id}"

    def ref(self) -> matrix_pb2.MatrixRef:
        return matrix_pb2.MatrixRef(id=self.id)

    def wait(self) -> None:
        self.graph.wait(self.result)

    def release(self) -> None:
        """Ends the claim early."""
        self.graph.claims.end(self.hold_id or self.id)

    def _accepted(self) -> Result:
        if not self.result.id:
            self.graph.flush()
            self.result.check()
        return self.result


class ViewNode(Node):
    __slots__ = ("_stored", "_view")

    def __init__(self, stored: StoredMatrix, view: View) -> None:
        self._stored = stored
        self._view = view
        self.graph = stored.graph
        self.shape = view.shape
        self.dtype = stored.dtype
        whole = stored.view.window
        if view.conjugated and not view.transposed:
            self.source = None
        elif view.window == whole and not view.transposed and self.shape == stored.shape:
            self.source = stored.result
        else:
            self.source = Part(stored.result, pieces.selection(view, whole))

    @property
    def stored(self) -> StoredMatrix:
        return self._stored

    @property
    def view(self) -> View:
        return self._view


# What an operation takes: something on the pool, or a checked array.
Value = Node | Array
