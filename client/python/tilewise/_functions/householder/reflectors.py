"""The QR factorization, and products with its Q."""

from typing import Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from tilewise._functions.arguments import HasGraph, Side, as_matrix, as_target, side_name
from tilewise._graph import transfer
from tilewise._graph.node import Node, Value
from tilewise._graph.steps import copy, submit
from tilewise._matrix.comparison import Incomparable
from tilewise._matrix.matrix import Matrix, as_value
from tilewise._transport.elements import DType, pool_dtype
from tilewise._transport.options import Layout, Precision
from tilewise._transport.upload import array_blocks
from tilewise.v1 import householder_pb2
from tilewise.v1.job_pb2 import Step, StepReport
from tilewise.v1.operand_pb2 import Operand


class Householder(Incomparable):
    """A unitary m×m matrix Q, kept on the pool as LAPACK's reflectors. Immutable."""

    def __init__(self, reflectors: Matrix, tau: Matrix, block_factors: Matrix) -> None:
        self._reflectors = reflectors
        self._tau = tau
        self._block_factors = block_factors

    @property
    def reflectors(self) -> Matrix:
        """m×n, as `geqrf` leaves its matrix: the vectors lie below the diagonal."""
        return self._reflectors

    @property
    def tau(self) -> Matrix:
        """One factor for each reflector."""
        return self._tau

    @property
    def report(self) -> StepReport | None:
        """Waits, then tells how the step that made this ran."""
        return self._block_factors.report

    def wait(self) -> Self:
        """Blocks until it is computed, and raises its job's error."""
        self._block_factors.wait()
        return self

    def q(self, full: bool = False, *, layout: Layout | None = None) -> Matrix:
        """Submits Q's first columns, one for each reflector, or all m of them."""

        def make_step(*q: Operand) -> Step:
            return Step(form_q=householder_pb2.FormQ(q=reflectors_message(*q), full=bool(full)))

        return Matrix(
            *submit(self._tau._graph, make_step, self._values(self._tau.dtype), layout=layout)
        )

    def apply(
        self,
        c: ArrayLike,
        side: Side = "left",
        adjoint: bool = False,
        *,
        layout: Layout | None = None,
        precision: Precision | None = None,
    ) -> Matrix:
        """Submits Q·c, Qᴴ·c, c·Q or c·Qᴴ, without forming Q."""
        name = side_name(side)

        def make_step(c: Operand, *q: Operand) -> Step:
            message = reflectors_message(*q)
            return Step(
                apply_q=householder_pb2.ApplyQ(q=message, c=c, side=name, adjoint=bool(adjoint))
            )

        target, ndim = as_target("c", c, side)
        graph, values = self._tau._graph, [target, *self._values(target.dtype)]
        return Matrix(
            *submit(graph, make_step, values, ndims=[ndim], layout=layout, precision=precision)
        )

    def __repr__(self) -> str:
        reflectors = self._reflectors
        return f"<tilewise.{type(self).__name__}: shape {reflectors.shape}, {reflectors.dtype}>"

    def _values(self, *others: DType) -> list[Node]:
        """What `reflectors_message` takes. A step in a wider type builds its own block factors."""
        dtype = self._block_factors.dtype
        kept = [self._block_factors] if np.result_type(dtype, *others) == dtype else []
        return [part._node for part in (self._reflectors, self._tau, *kept)]


class QR(Householder):
    """A = Q·R, from `Session.qr`."""

    def __init__(self, r: Matrix, reflectors: Matrix, tau: Matrix, block_factors: Matrix) -> None:
        super().__init__(reflectors, tau, block_factors)
        self._r = r

    @property
    def r(self) -> Matrix:
        """min(m, n)×n, with zeros below the diagonal."""
        return self._r


def reflectors_message(
    vectors: Operand, tau: Operand, block_factors: Operand | None = None
) -> householder_pb2.Reflectors:
    return householder_pb2.Reflectors(vectors=vectors, tau=tau, block_factors=block_factors)


@overload
def qr(
    session: HasGraph,
    a: ArrayLike,
    *,
    r_only: Literal[False] = False,
    verify: bool = False,
    precision: Precision | None = None,
) -> QR: ...
@overload
def qr(
    session: HasGraph,
    a: ArrayLike,
    *,
    r_only: Literal[True],
    verify: bool = False,
    precision: Precision | None = None,
) -> Matrix: ...
def qr(
    session: HasGraph,
    a: ArrayLike,
    *,
    r_only: bool = False,
    verify: bool = False,
    precision: Precision | None = None,
) -> QR | Matrix:
    """Submits a = Q·R, for any finite matrix. With `r_only` the result is just R."""

    def make_step(a: Operand) -> Step:
        return Step(qr=householder_pb2.Qr(a=a, r_only=bool(r_only), verify=bool(verify)))

    values, ndims = [as_matrix("a", a)], [2] if r_only else [2, 2, 1, 2]
    outputs = submit(session._graph, make_step, values, ndims=ndims, precision=precision)
    return Matrix(*outputs) if r_only else QR(*map(Matrix, outputs))


def householder(session: HasGraph, reflectors: ArrayLike, tau: ArrayLike) -> Householder:
    """The Q of LAPACK's `geqrf`, or of a factorization whose parts were kept."""
    values = [as_matrix("reflectors", reflectors), as_value(tau)]
    dtype = pool_dtype(np.result_type(*(value.dtype for value in values)))

    def on_pool(value: Value) -> Node:
        if isinstance(value, Node):
            return value[...] if value.dtype == dtype else copy(value, dtype)
        return transfer.upload(session._graph, array_blocks(value, dtype), dtype, value.shape)

    def make_step(*q: Operand) -> Step:
        return Step(block_factors=householder_pb2.BlockFactors(q=reflectors_message(*q)))

    parts = [on_pool(value) for value in values]
    return Householder(*map(Matrix, parts + submit(session._graph, make_step, parts)))
