"""The LU factorization."""

from typing import Self

from numpy.typing import ArrayLike

from tilewise._functions.arguments import HasGraph, as_matrix
from tilewise._functions.arrays import eye
from tilewise._graph.node import Node
from tilewise._graph.operands import Operands
from tilewise._graph.steps import submit
from tilewise._graph.transfer import upload
from tilewise._matrix.comparison import Incomparable
from tilewise._matrix.matrix import Matrix
from tilewise._transport.options import Precision
from tilewise._transport.upload import array_blocks
from tilewise.v1.job_pb2 import StepReport
from tilewise.v1.solve_pb2 import Lu


class LU(Incomparable):
    """a[permutation] = l·u, from `Session.lu`. `Session.solve` takes it in place of `a`.

    It can be made again from three handles that were kept.
    """

    def __init__(self, factors: Matrix, permutation: Matrix, a: Matrix) -> None:
        # Handles of its own, which no later write to these reaches.
        self._factors = Matrix(factors._node)
        self._permutation = Matrix(permutation._node)
        self._a = Matrix(a._node)

    @property
    def factors(self) -> Matrix:
        """m×n, as `getrf` leaves its matrix: `u` on and above the diagonal, and `l` below it."""
        return Matrix(self._factors._node)

    @property
    def permutation(self) -> Matrix:
        """An int64 vector that lists each row once."""
        return Matrix(self._permutation._node)

    @property
    def a(self) -> Matrix:
        """The matrix that was factored, against which a solve checks its residual."""
        return Matrix(self._a._node)

    @property
    def l(self) -> Matrix:  # noqa: E743
        """Submits the m×min(m, n) lower factor, whose diagonal is ones."""
        factors = self._factors
        m, k = factors.shape[0], min(factors.shape)
        return factors[:, :k].tril(-1) + eye(factors.device, m, k, dtype=factors.dtype)

    @property
    def u(self) -> Matrix:
        """Submits the min(m, n)×n upper factor."""
        return self._factors[: min(self._factors.shape)].triu()

    @property
    def report(self) -> StepReport | None:
        """Waits, then tells how the step that made this ran."""
        return self._factors.report

    def wait(self) -> Self:
        """Blocks until it is computed, and raises its job's error."""
        self._factors.wait()
        return self

    def __repr__(self) -> str:
        return f"<tilewise.LU: shape {self._factors.shape}, {self._factors.dtype}>"


def lu(
    session: HasGraph, a: ArrayLike, *, verify: bool = False, precision: Precision | None = None
) -> LU:
    """Submits the factors of any finite matrix, by partial pivoting. They keep `a` on the pool."""
    value = as_matrix("a", a)
    if isinstance(value, Node):
        kept = value[...]
    else:
        dtype = Operands.common_type([value])
        kept = upload(session._graph, array_blocks(value, dtype), dtype, value.shape)
    outputs = submit(session._graph, Lu(verify=bool(verify)), [2, 1], precision=precision, a=kept)
    factors, permutation = map(Matrix, outputs)
    return LU(factors, permutation, Matrix(kept))
