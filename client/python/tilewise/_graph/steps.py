"""Turns arrays and nodes into the operands of a step, and its outputs into nodes."""

import contextvars
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
from google.protobuf.message import Message

from tilewise import errors
from tilewise._graph.graph import Graph
from tilewise._graph.node import Node, Value
from tilewise._graph.transfer import upload
from tilewise._transport.elements import ELEMENT_TYPES, Array, DType, as_2d, on_wire, pool_dtype
from tilewise._transport.options import Layout, Precision, layout_name, precision_message
from tilewise._transport.upload import array_blocks
from tilewise.v1.blas_pb2 import Copy
from tilewise.v1.elements_pb2 import Fill
from tilewise.v1.job_pb2 import OutputOptions, Step, StepPlan
from tilewise.v1.matrix_pb2 import InlineMatrix
from tilewise.v1.operand_pb2 import Number, Operand
from tilewise.v1.pool_pb2 import PoolModel
from tilewise.v1.service_pb2 import PlanRequest

# Up to this size an array travels inside the request.
MAX_INLINE_BYTES = 256 << 10
# Up to this size all of a step's arrays together do, which leaves room within a 4 MiB message.
MAX_INLINE_TOTAL_BYTES = 2 << 20
# Up to this size a resident operand is converted to a wider type unasked.
MAX_WIDENED_BYTES = 64 << 20

# The field of `Step` for each operation's message.
_STEP_FIELDS = {
    field.message_type: field.name for field in Step.DESCRIPTOR.oneofs_by_name["operation"].fields
}
# While `plan` runs: its request, but for the steps.
_planning = contextvars.ContextVar[PlanRequest | None]("planning", default=None)


class _Planned(BaseException):
    """Carries a plan out of the operation that `plan` called."""

    def __init__(self, step_plan: StepPlan) -> None:
        self.step_plan = step_plan


def submit(
    graph: Graph,
    operation: Message,
    ndims: Sequence[int] = (2,),
    layout: Layout | None = None,
    precision: Precision | None = None,
    **operands: Value | list[Value] | dict[str, Value] | None,
) -> list[Node]:
    """Submits an operation, and returns its outputs. Waits only for one that has no output.

    Each of `operands` fills the operation's field of that name: a list fills a repeated field, and
    a dict the fields of a nested message. They are brought to their common type, which is
    complex if one of the operation's numbers is. A vector becomes a column.
    `ndims` has the dimensions of each output.
    """
    outputs = [OutputOptions(keep=True, layout=layout_name(layout), vector=n == 1) for n in ndims]
    arithmetic = precision_message(graph.precision if precision is None else precision)
    step = Step(outputs=outputs, precision=arithmetic)
    message = getattr(step, _STEP_FIELDS[operation.DESCRIPTOR])
    message.CopyFrom(operation)
    slots: list[tuple[Operand, Value]] = []
    for name, given in operands.items():
        field = getattr(message, name)
        if isinstance(given, list):
            slots += [(field.add(), value) for value in given]
        elif isinstance(given, dict):
            slots += [(getattr(field, part), value) for part, value in given.items()]
        elif given is not None:
            slots.append((field, given))
    numbers = [value for _, value in operation.ListFields() if isinstance(value, Number)]
    converter = _Converter(graph, [value for _, value in slots], numbers)
    for slot, value in slots:
        slot.CopyFrom(converter.operand(value))
    steps = [*converter.conversions, step]
    if (request := _planning.get()) is not None:
        request.steps.extend(steps)
        raise _Planned(graph.client.connection.call_patiently("Plan", request).steps[-1])
    return [Node(stored) for stored in graph.add(steps, ndims)]


def copy(node: Node, dtype: DType) -> Node:
    """Submits a node's elements as a matrix of their own, of type `dtype`."""
    operand, conjugate = node.operand()
    message = Copy(a=operand, type=ELEMENT_TYPES[dtype], conjugate=conjugate)
    unchanged = node.view == node.stored.whole and dtype == node.dtype
    layout = cast(Layout, node.stored.layout) if unchanged else None
    return submit(node.stored.graph, message, [node.ndim], layout)[0]


def plan(operation: Callable[[], object], pool: PoolModel | None = None) -> StepPlan:
    """Runs `operation` as far as its first `submit`, and plans that step instead."""
    token = _planning.set(PlanRequest(pool=pool))
    try:
        operation()
    except _Planned as planned:
        return planned.step_plan
    finally:
        _planning.reset(token)
    raise errors.InvalidArgumentError("the operation has no step to plan")


class _Converter:
    """Brings values to a common type. Holds what it uploads, so it must outlive the submission."""

    def __init__(self, graph: Graph, values: Sequence[Value], numbers: Sequence[Number]) -> None:
        self._graph = graph
        self._uploads: dict[int, Node] = {}
        self._inline_room = MAX_INLINE_TOTAL_BYTES
        self.conversions: list[Step] = []
        # Numbers change the kind but not the precision, as Python's own do in NumPy.
        dtypes = [value.dtype for value in values] or [np.dtype(float)]
        imaginary = [1j for value in numbers if value.imag]
        self._dtype: DType = pool_dtype(np.result_type(*dtypes, *imaginary))
        for value in values:
            if isinstance(value, Node):
                value.check_owner(graph)
                self._check_widening(value)

    def operand(self, value: Value) -> Operand:
        if not isinstance(value, Node):
            size = value.size * self._dtype.itemsize
            if size <= min(MAX_INLINE_BYTES, self._inline_room):
                self._inline_room -= size
                return self._inline(as_2d(value))
            if _planning.get() is not None:
                rows, cols = as_2d(value).shape
                zeros = Fill(type=ELEMENT_TYPES[self._dtype], rows=rows, cols=cols)
                self.conversions.append(Step(fill=zeros))
                return Operand(step_output={"step": len(self.conversions) - 1})
            value = self._upload(value)
        operand, conjugate = value.operand()
        if value.dtype == self._dtype and not conjugate:
            return operand
        # A matrix is converted once and before its op, so that `a.H @ a` stays a Gram product.
        op = operand.op
        operand.ClearField("op")
        step = Step(copy=Copy(a=operand, type=ELEMENT_TYPES[self._dtype], conjugate=conjugate))
        if step not in self.conversions:
            self.conversions.append(step)
        return Operand(step_output={"step": self.conversions.index(step)}, op=op)

    def _check_widening(self, matrix: Node) -> None:
        if matrix.dtype != self._dtype and matrix.nbytes > MAX_WIDENED_BYTES:
            raise errors.ElementTypeError(
                f"the operation is in {self._dtype}, so it would convert the resident "
                f"{matrix.dtype} matrix of shape {matrix.shape} each time; above "
                f"{MAX_WIDENED_BYTES >> 20} MiB, do that once with .astype('{self._dtype}'), "
                f"or give the other operands as {matrix.dtype}"
            )

    def _inline(self, array: Array) -> Operand:
        inline = InlineMatrix(
            type=ELEMENT_TYPES[self._dtype],
            rows=array.shape[0],
            cols=array.shape[1],
            order="ELEMENT_ORDER_COLUMN_MAJOR",
            data=np.asarray(array, on_wire(self._dtype)).tobytes("F"),
        )
        return Operand(inline_matrix=inline)

    def _upload(self, array: Array) -> Node:
        if id(array) not in self._uploads:
            blocks = array_blocks(array, self._dtype)
            self._uploads[id(array)] = upload(self._graph, blocks, self._dtype, array.shape)
        return self._uploads[id(array)]
