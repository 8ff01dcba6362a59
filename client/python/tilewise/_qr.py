"""The QR factorization, and products with its Q."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from tilewise._client import Client
from tilewise._comparison import Incomparable
from tilewise._elements import DType, pool_dtype
from tilewise._matrix import Matrix
from tilewise._options import Layout, Precision
from tilewise._steps import Value, as_value, submit
from tilewise._triangular import Side, as_matrix, facing, side_name
from tilewise._upload import array_blocks, upload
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

        client = self._reflectors._resident.client
        return submit(client, make_step, self._values(self._tau.dtype), layout=layout)[0]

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

        value, ndim = facing("c", c, side)
        client = self._reflectors._resident.client
        values = [value, *self._values(value.dtype)]
        return submit(client, make_step, values, ndims=[ndim], layout=layout, precision=precision)[
            0
        ]

    def __repr__(self) -> str:
        reflectors = self._reflectors
        return f"<tilewise.{type(self).__name__}: shape {reflectors.shape}, {reflectors.dtype}>"

    def _values(self, *others: DType) -> list[Matrix]:
        """What `reflectors_message` takes. A step in a wider type builds its own block factors."""
        dtype = self._block_factors.dtype
        kept = [self._block_factors] if np.result_type(dtype, *others) == dtype else []
        return [self._reflectors, self._tau, *kept]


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


def qr(
    client: Client, a: ArrayLike, r_only: bool, verify: bool, precision: Precision | None
) -> QR | Matrix:
    def make_step(a: Operand) -> Step:
        return Step(qr=householder_pb2.Qr(a=a, r_only=bool(r_only), verify=bool(verify)))

    ndims = [2] if r_only else [2, 2, 1, 2]
    outputs = submit(client, make_step, [as_matrix("a", a)], ndims=ndims, precision=precision)
    return outputs[0] if r_only else QR(*outputs)


def householder(client: Client, reflectors: ArrayLike, tau: ArrayLike) -> Householder:
    values = [as_matrix("reflectors", reflectors), as_value(tau)]
    dtype = pool_dtype(np.result_type(*(value.dtype for value in values)))

    def resident(value: Value) -> Matrix:
        if isinstance(value, Matrix):
            return value.astype(dtype, copy=False)
        return Matrix(upload(client, array_blocks(value, dtype), dtype, value.shape))

    def make_step(*q: Operand) -> Step:
        return Step(block_factors=householder_pb2.BlockFactors(q=reflectors_message(*q)))

    vectors, factors = map(resident, values)
    return Householder(vectors, factors, *submit(client, make_step, [vectors, factors]))
