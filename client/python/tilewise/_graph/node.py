"""The values that steps take and give."""

import math

from tilewise import errors
from tilewise._graph.graph import Graph, StoredMatrix
from tilewise._graph.view import View
from tilewise._transport.elements import Array
from tilewise.v1.operand_pb2 import OP_ADJOINT, OP_NONE, OP_TRANSPOSE, Operand


class Node:
    """A stored matrix, or a view of one. It has a shape, a type and slices, as an array has."""

    def __init__(self, stored: StoredMatrix, view: View | None = None) -> None:
        self.stored = stored
        self.view = view or stored.whole
        self.is_view = view is not None  # Even if it shows the whole matrix as it is.
        self.dtype = stored.dtype
        self.shape = self.view.shape
        self.ndim = len(self.shape)
        self.size = math.prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize

    def __getitem__(self, key: object) -> "Node":
        return Node(self.stored, self.view.index(key))

    def __repr__(self) -> str:
        """As users know it: by its handle."""
        return (
            f"<tilewise.Matrix {'view of ' if self.is_view else ''}{self.stored.label}: "
            f"shape {self.shape}, {self.dtype}, {self.stored.layout} layout, "
            f"on {self.stored.connection.address}>"
        )

    def operand(self) -> tuple[Operand, bool]:
        """The node as a step's operand, and whether that still needs to be conjugated."""
        view = self.view
        operand = Operand(
            id=self.stored.id,
            window=None if view.window == self.stored.whole.window else view.window.message(),
            op=(OP_ADJOINT if view.conjugated else OP_TRANSPOSE) if view.transposed else OP_NONE,
        )
        return operand, view.conjugated and not view.transposed

    def check_owner(self, graph: Graph) -> None:
        if self.stored.graph is not graph:
            raise errors.InvalidArgumentError(
                f"{self!r} belongs to another session; name it with persist() and find it with "
                "matrix(), or copy it with upload()"
            )


# What a step takes: something on the pool, or a checked array.
Value = Node | Array
