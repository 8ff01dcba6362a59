"""Turns arrays and handles into the operands of a step, and its outputs into handles.

Every operation goes through `submit`:

    def negate(client: Client, a: ArrayLike) -> Matrix:
        value = as_value(a)
        (result,) = submit(client, lambda a: Step(negate=Negate(a=a)), [value], ndims=[value.ndim])
        return result
"""

import contextvars
from collections.abc import Callable, Sequence

import numpy as np

from tilewise import errors
from tilewise._client import Client
from tilewise._elements import (
    ELEMENT_TYPES,
    Array,
    DType,
    as_2d,
    as_array,
    on_wire,
    pool_dtype,
)
from tilewise._matrix import Matrix
from tilewise._options import Layout, Precision, layout_name, precision_message
from tilewise._resident import Resident
from tilewise._shield import shielded
from tilewise._upload import array_blocks, upload
from tilewise.v1.blas_pb2 import Copy
from tilewise.v1.elements_pb2 import Fill
from tilewise.v1.job_pb2 import OutputOptions, Step, StepPlan
from tilewise.v1.matrix_pb2 import InlineMatrix
from tilewise.v1.operand_pb2 import OP_ADJOINT, OP_NONE, OP_TRANSPOSE, Number, Operand
from tilewise.v1.pool_pb2 import PoolModel
from tilewise.v1.service_pb2 import PlanRequest

Value = Matrix | Array

# Up to this size an array travels inside the request.
MAX_INLINE_BYTES = 256 << 10
# Up to this size all of a step's arrays together do, which leaves room within a 4 MiB message.
MAX_INLINE_TOTAL_BYTES = 2 << 20
# Up to this size a resident operand is converted to a wider type unasked.
MAX_WIDENED_BYTES = 64 << 20

# While `plan` runs: its request, but for the steps.
_planning = contextvars.ContextVar[PlanRequest | None]("planning", default=None)


class _Planned(BaseException):
    """Carries a plan out of the operation that `plan` called."""

    def __init__(self, step_plan: StepPlan) -> None:
        self.step_plan = step_plan


def as_value(value: object) -> Value:
    """A handle as it is, and anything else as a checked array. Both have a shape and a dtype."""
    return value if isinstance(value, Matrix) else as_array(value)


def number(value: complex) -> Number:
    return Number(real=value.real, imag=value.imag)


def submit(
    client: Client,
    make_step: Callable[..., Step],
    values: Sequence[Value | None],
    *,
    ndims: Sequence[int] = (2,),
    numbers: Sequence[complex] = (),
    layout: Layout | None = None,
    precision: Precision | None = None,
) -> list[Matrix]:
    """Submits `make_step(*operands)`, and returns handles for its outputs without waiting.

    The operands are `values` in their common type, which is complex if one of `numbers` is. A
    vector becomes a column, and None stays None. `ndims` has the dimensions of each output.
    A step with no output is waited for.
    """
    outputs = [OutputOptions(keep=True, layout=layout_name(layout), vector=n == 1) for n in ndims]
    arithmetic = precision_message(client.jobs.precision if precision is None else precision)
    operands = _Operands(client, values, numbers)
    step = make_step(*(None if value is None else operands.add(value) for value in values))
    step.outputs.extend(outputs)
    step.precision.CopyFrom(arithmetic)
    steps = [*operands.conversions, step]
    if (request := _planning.get()) is not None:
        request.steps.extend(steps)
        raise _Planned(client.connection.call_patiently("Plan", request).steps[-1])

    def queue_job() -> tuple[int, list[Matrix]]:
        job = client.jobs.submit(steps)
        return job.id, [
            Matrix(Resident(client, output, ndim=ndim, job_id=job.id))
            for output, ndim in zip(job.steps[-1].outputs, ndims, strict=True)
        ]

    # In one piece, so that the outputs have owners to free them even after Ctrl-C.
    job_id, handles = shielded(queue_job)
    if not handles:
        client.jobs.wait(job_id)
    return handles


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


def stored_operand(matrix: Matrix) -> tuple[Operand, bool]:
    """A handle as an operand, and whether that still needs to be conjugated."""
    resident, view = matrix._resident, matrix._view
    operand = Operand(
        id=resident.id,
        window=None if view.window == resident.whole.window else view.window.message(),
        op=(OP_ADJOINT if view.conjugated else OP_TRANSPOSE) if view.transposed else OP_NONE,
    )
    return operand, view.conjugated and not view.transposed


def check_owner(client: Client, matrix: Matrix) -> None:
    if matrix._resident.client is not client:
        raise errors.InvalidArgumentError(
            f"{matrix!r} belongs to another session; name it with persist() and find it with "
            "matrix(), or copy it with upload()"
        )


class _Operands:
    """Brings values to a common type. Holds what it uploads, so it must outlive the submission."""

    def __init__(
        self, client: Client, values: Sequence[Value | None], numbers: Sequence[complex]
    ) -> None:
        self._client = client
        self._uploads: dict[int, Matrix] = {}
        self._inline_room = MAX_INLINE_TOTAL_BYTES
        self.conversions: list[Step] = []
        # Numbers change the kind but not the precision, as Python's own do in NumPy.
        dtypes = [value.dtype for value in values if value is not None] or [np.dtype(float)]
        imaginary = [1j for value in numbers if value.imag]
        self._dtype: DType = pool_dtype(np.result_type(*dtypes, *imaginary))
        for value in values:
            if isinstance(value, Matrix):
                check_owner(client, value)
                self._check_widening(value)

    def add(self, value: Value) -> Operand:
        if not isinstance(value, Matrix):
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
        operand, conjugate = stored_operand(value)
        if value.dtype == self._dtype and not conjugate:
            return operand
        # A matrix is converted once and before its op, so that `a.H @ a` stays a Gram product.
        op = operand.op
        operand.ClearField("op")
        step = Step(copy=Copy(a=operand, type=ELEMENT_TYPES[self._dtype], conjugate=conjugate))
        if step not in self.conversions:
            self.conversions.append(step)
        return Operand(step_output={"step": self.conversions.index(step)}, op=op)

    def _check_widening(self, matrix: Matrix) -> None:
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

    def _upload(self, array: Array) -> Matrix:
        if id(array) not in self._uploads:
            resident = upload(
                self._client, array_blocks(array, self._dtype), self._dtype, array.shape
            )
            self._uploads[id(array)] = Matrix(resident)
        return self._uploads[id(array)]
