"""The QR factorization, and products with its Q."""

from collections.abc import Iterator
from typing import Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from tilewise._functions.arguments import HasGraph, Side, as_matrix, as_target, side_name
from tilewise._graph import transfer
from tilewise._graph.elementwise import convert
from tilewise._graph.node import Node, Value
from tilewise._graph.steps import submit
from tilewise._matrix.comparison import Incomparable
from tilewise._matrix.matrix import Matrix, as_value
from tilewise._transport.elements import DType, pool_dtype
from tilewise._transport.options import Layout, Precision
from tilewise._transport.upload import array_blocks
from tilewise.v1.householder_pb2 import ApplyQ, BlockFactors, FormQ, Qr
from tilewise.v1.job_pb2 import StepReport


class Householder(Incomparable):
    """A unitary m×m matrix Q, kept on the pool as LAPACK's reflectors.

    Immutable: a write to one of its parts changes only that handle.
    """

    def __init__(self, reflectors: Matrix, tau: Matrix, block_factors: Matrix) -> None:
        self._reflectors = reflectors
        self._tau = tau
        self._block_factors = block_factors

    @property
    def reflectors(self) -> Matrix:
        """m×n, as `geqrf` leaves its matrix: the vectors lie below the diagonal."""
        return Matrix(self._reflectors._node)

    @property
    def tau(self) -> Matrix:
        """One factor for each reflector."""
        return Matrix(self._tau._node)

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
        q = self._operands(self._tau.dtype)
        return Matrix(*submit(self._tau._graph, FormQ(full=bool(full)), layout=layout, q=q))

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
        message = ApplyQ(side=side_name(side), adjoint=bool(adjoint))
        target, ndim = as_target("c", c, side)
        q = self._operands(target.dtype)
        return Matrix(*submit(self._tau._graph, message, [ndim], layout, precision, c=target, q=q))

    def __repr__(self) -> str:
        reflectors = self._reflectors
        return f"<tilewise.{type(self).__name__}: shape {reflectors.shape}, {reflectors.dtype}>"

    def _operands(self, *others: DType) -> dict[str, Value]:
        """The fields of `Reflectors`. A step in a wider type builds its own block factors."""
        dtype = self._block_factors.dtype
        fits = np.result_type(dtype, *others) == dtype
        kept = {"block_factors": self._block_factors._node} if fits else {}
        return {"vectors": self._reflectors._node, "tau": self._tau._node, **kept}


class QR(Householder):
    """A = Q·R, from `Session.qr`."""

    def __init__(self, r: Matrix, reflectors: Matrix, tau: Matrix, block_factors: Matrix) -> None:
        super().__init__(reflectors, tau, block_factors)
        self._r = r

    @property
    def r(self) -> Matrix:
        """min(m, n)×n, with zeros below the diagonal."""
        return Matrix(self._r._node)

    def __iter__(self) -> Iterator[Matrix]:
        """`q, r = s.qr(a)` forms Q's first columns."""
        return iter((self.q(), self.r))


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
    message = Qr(r_only=bool(r_only), verify=bool(verify))
    ndims = [2] if r_only else [2, 2, 1, 2]
    outputs = submit(session._graph, message, ndims, precision=precision, a=as_matrix("a", a))
    return Matrix(*outputs) if r_only else QR(*map(Matrix, outputs))


def householder(session: HasGraph, reflectors: ArrayLike, tau: ArrayLike) -> Householder:
    """The Q of LAPACK's `geqrf`, or of a factorization whose parts were kept."""
    values = [as_matrix("reflectors", reflectors), as_value(tau)]
    dtype = pool_dtype(np.result_type(*(value.dtype for value in values)))

    def on_pool(value: Value) -> Node:
        if isinstance(value, Node):
            return value[...] if value.dtype == dtype else convert(value, dtype)
        return transfer.upload(session._graph, array_blocks(value, dtype), dtype, value.shape)

    vectors, factors = map(on_pool, values)
    (blocks,) = submit(session._graph, BlockFactors(), q={"vectors": vectors, "tau": factors})
    return Householder(Matrix(vectors), Matrix(factors), Matrix(blocks))
