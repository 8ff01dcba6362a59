"""Brings the operands of linear algebra to one type."""

import functools
from collections.abc import Sequence

import numpy as np

from tilewise._graph import elementwise
from tilewise._graph.arrays import Arrays
from tilewise._graph.graph import Graph
from tilewise._graph.node import Node, StoredMatrix, Value, ViewNode
from tilewise._graph.view import View
from tilewise._transport.elements import DType, pool_dtype


class Operands:
    """Checks the values when it is made. Nothing is recorded or uploaded before `nodes`.

    If the step `promotes` its operands, and would come to `dtype`, nodes keep their types.
    """

    def __init__(
        self, graph: Graph, values: Sequence[Value], dtype: DType, promotes: bool = False
    ) -> None:
        self._values = values
        self._arrays = Arrays(graph)
        self._converted: dict[tuple[StoredMatrix, View], Node] = {}
        self.dtype = dtype
        self._keeps_types = promotes and dtype == np.result_type(
            *[value.dtype if isinstance(value, Node) else dtype for value in values]
        )
        for value in values:
            if isinstance(value, Node):
                value.check_owner(graph)

    @staticmethod
    def common_type(values: Sequence[Value], is_complex: bool = False) -> DType:
        return _common_type(is_complex, *[value.dtype for value in values])

    @property
    def inline_bytes(self) -> int:
        return self._arrays.inline_bytes

    def nodes(self) -> list[Node]:
        """Each has a `source`."""
        return [self._node(value) for value in self._values]

    def _node(self, value: Value) -> Node:
        if not isinstance(value, Node):
            return self._arrays.node(value, self.dtype)
        dtype = value.dtype if self._keeps_types else self.dtype
        if value.dtype == dtype and value.source is not None:
            return value
        # A matrix is converted once and before its op, so that `a.H @ a` stays a Gram product.
        view = value.view
        upright = View(view.window, (0, 1), view.conjugated and not view.transposed)
        if (key := (value.stored, upright)) not in self._converted:
            self._converted[key] = elementwise.operand(ViewNode(*key), dtype)
        converted = self._converted[key].stored
        shown = View(converted.view.window, view.axes, view.conjugated and view.transposed)
        return ViewNode(converted, shown)


@functools.lru_cache(256)
def _common_type(is_complex: bool, *dtypes: DType) -> DType:
    """Numbers change the kind but not the precision, as Python's own do in NumPy."""
    return pool_dtype(np.result_type(*dtypes or [float], *[1j] * is_complex))
