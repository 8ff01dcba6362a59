"""Records any operation that has a message of its own, and asks the service for plans."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from google.protobuf.message import Message

from tilewise import errors
from tilewise._graph import pieces
from tilewise._graph.arrays import stand_in
from tilewise._graph.batch import Batch
from tilewise._graph.elementwise import check_room
from tilewise._graph.graph import Graph, sketch
from tilewise._graph.node import StoredMatrix, Value
from tilewise._graph.operands import Operands
from tilewise._graph.operations import Call, Operation, Plain, Shape
from tilewise._transport.elements import DType
from tilewise._transport.options import Layout, Precision, layout_name
from tilewise.v1.job_pb2 import OutputOptions, Step, StepPlan
from tilewise.v1.operand_pb2 import Number
from tilewise.v1.pool_pb2 import PoolModel
from tilewise.v1.service_pb2 import PlanRequest

# A longer step is sent at once: the pool starts sooner, and a refusal comes on the caller's line.
_MAX_DELAYED_SECONDS = 1e-3
_MAX_PLANS = 4096
# The most that an operand's reference, window and framing add to a request.
_OPERAND_BYTES = 100
# So many never fill a request.
_FEW_OPERANDS = 8

# The key in `Step` of each operation's message.
_STEP_KEYS = {
    field.message_type: pieces.key(Step.DESCRIPTOR, field.name)
    for field in Step.DESCRIPTOR.oneofs_by_name["operation"].fields
}


class _Sketched(BaseException):
    """Leaves the operation that `plan` called."""


def submit(
    graph: Graph,
    operation: Message,
    ndims: Sequence[int] = (2,),
    layout: Layout | None = None,
    precision: Precision | None = None,
    *,
    options: OutputOptions | None = None,
    history: StoredMatrix | None = None,
    promotes: bool = False,
    indices: dict[str, Any] | None = None,
    **operands: Value | list[Value] | dict[str, Value] | None,
) -> list[StoredMatrix]:
    """Records an operation, and returns its outputs. Waits only for one that has no output.

    Each of `operands` fills the operation's field of that name: a list fills a repeated field, and
    a dict the fields of a nested message. They are brought to their common type, which is
    complex if one of the operation's numbers is. A vector becomes a column.
    `ndims` has the dimensions of each output. `history` is one that the message refers to.
    An operation that `promotes` types by itself gets its operands unconverted.
    `indices` are more operands, which are on the pool and keep their types.
    """
    if layout is not None:
        options = OutputOptions(layout=layout_name(layout))
    places, values = _flatten(operation, operands)
    index_places, index_values = _flatten(operation, indices or {})
    call = Call(
        _STEP_KEYS[operation.DESCRIPTOR],
        operation.SerializeToString(),
        (*places, *index_places),
        graph.precision_piece if precision is None else pieces.precision(precision),
        tuple(ndims),
        b"" if options is None else options.SerializeToString(),
    )
    is_complex = any(isinstance(n, Number) and n.imag for _, n in operation.ListFields())
    converter = Operands(graph, values, Operands.common_type(values, is_complex), promotes)
    sketching = sketch.get() is not None
    kinds = [(v.shape, converter.dtype) for v in values] + [
        (v.shape, v.dtype) for v in index_values
    ]
    known = None if sketching else _check(graph, call, kinds)
    nodes: list[Any] = converter.nodes() + index_values
    for node in nodes[len(values) :]:
        node.check_owner(graph)
    step = Plain(call, [node.source for node in nodes], (nodes, history))
    if known is None:
        graph.record(step)
        raise _Sketched
    outputs = [
        StoredMatrix.of_spec(graph, result, spec, ndim)
        for result, spec, ndim in zip(step.siblings or [step], known.outputs, ndims, strict=False)
    ]
    size = len(call.message) + converter.inline_bytes + _OPERAND_BYTES * len(nodes)
    graph.record(step, known.predicted_seconds, size)
    if not outputs:
        graph.wait(step)
    elif (
        known.predicted_seconds > _MAX_DELAYED_SECONDS
        or _memory_of(known, nodes, graph) > graph.client.memory_bytes / 2
        or (history is not None and history.name)  # Other clients may be changing it.
    ):
        graph.submit(step)
    return outputs


def record(
    graph: Graph,
    operation: Message,
    shape: Shape,
    dtype: DType,
    is_row: bool = False,
    /,
    **operands: Any,
) -> StoredMatrix:
    """Like `submit`, for a checked operation whose one output is known. It asks for no plan.

    The operands are nodes that have a `source`, and are taken in the types that they have.
    """
    places, values = _flatten(operation, operands)
    nodes: list[Any] = values
    for node in nodes:
        node.check_owner(graph)
    key, message = _STEP_KEYS[operation.DESCRIPTOR], operation.SerializeToString()
    call = Call(key, message, tuple(places), ndims=(len(shape),))
    step = Plain(call, [node.source for node in nodes], nodes)
    step.shape = shape
    result = StoredMatrix(graph, step, shape, dtype, is_row)
    graph.record(step, 0, _OPERAND_BYTES * len(nodes) if len(nodes) > _FEW_OPERANDS else 0)
    check_room(result, result.nbytes)
    return result


def plan(graph: Graph, operation: Callable[[], object], pool: PoolModel | None = None) -> StepPlan:
    """Runs `operation` as far as its first `submit` or to its end, and plans its last step."""
    graph.flush()
    sketched: list[Operation] = []
    token = sketch.set(sketched)
    try:
        operation()
    except _Sketched:
        pass
    finally:
        sketch.reset(token)
    if not sketched:
        raise errors.InvalidArgumentError("the operation has no step to plan")
    return _plan_last(graph, sketched, pool)


def _flatten(
    message: Message, operands: dict[str, Value | list[Value] | dict[str, Value] | None]
) -> tuple[list[tuple[bytes, ...]], list[Value]]:
    places: list[tuple[bytes, ...]] = []
    values: list[Value] = []
    for name, given in operands.items():
        key = pieces.key(message.DESCRIPTOR, name)
        if isinstance(given, dict):
            nested = message.DESCRIPTOR.fields_by_name[name].message_type
            places += [(pieces.key(nested, part), key) for part in given]
            values += given.values()
        elif given is not None:
            parts = given if isinstance(given, list) else [given]
            places += [(key,)] * len(parts)
            values += parts
    return places, values


def _check(graph: Graph, call: Call, operands: list[tuple[Shape, DType]]) -> StepPlan:
    """Only the service knows a step's rules and outputs. It is asked once for each kind of step."""
    kind = call, *operands
    if (known := graph.plans.get(kind)) is None:
        zeros = {operand: stand_in(*operand) for operand in operands}
        step = Plain(call, [zeros[operand] for operand in operands], None)
        known = _plan_last(graph, [*zeros.values(), step], None)
        if len(graph.plans) >= _MAX_PLANS:
            graph.plans.clear()
        graph.plans[kind] = known
    return known


def _plan_last(graph: Graph, operations: list[Operation], pool: PoolModel | None) -> StepPlan:
    batch = Batch(operations, pieces.key(PlanRequest.DESCRIPTOR, "steps"))
    if batch.failure is not None:
        batch.failure.check()
    request = PlanRequest(pool=pool)
    request.MergeFromString(batch.steps)
    try:
        step_plan: StepPlan = graph.client.connection.call_patiently("Plan", request).steps[-1]
    except errors.Error as error:  # The caller has made one step, and knows no others.
        raise type(error)(re.sub(r"^step \d+ \((\w+)\)", r"\1", str(error))) from None
    return step_plan


def _memory_of(step_plan: StepPlan, operands: Sequence[Value], graph: Graph) -> int:
    """Over all ranks."""
    own = step_plan.output_bytes_per_rank + step_plan.workspace_bytes_per_rank
    return own * graph.client.ranks + sum(operand.nbytes for operand in operands)
