"""Cholesky factors and square linear systems."""

from typing import Literal, get_args

from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._functions.arguments import HasGraph, as_matrix, as_target
from tilewise._graph.steps import submit
from tilewise._matrix.matrix import Matrix
from tilewise._transport.options import Layout, Precision
from tilewise.v1.job_pb2 import Step
from tilewise.v1.operand_pb2 import Operand
from tilewise.v1.solve_pb2 import Cholesky, Solve

HermitianPart = Literal["lower", "upper"]


def cholesky(
    session: HasGraph,
    a: ArrayLike,
    *,
    triangle: HermitianPart | None = None,
    layout: Layout | None = None,
    verify: bool = False,
    precision: Precision | None = None,
) -> Matrix:
    """Submits the lower triangular L with a = L·Lᴴ.

    `a` must be Hermitian to rounding or a bare triangle, unless `triangle` says which to read.
    It fails, naming the pivot, if `a` is not positive definite.
    """
    part = _part_name(triangle)

    def make_step(a: Operand) -> Step:
        return Step(cholesky=Cholesky(a=a, triangle=part, verify=bool(verify)))

    values = [as_matrix("a", a)]
    return Matrix(*submit(session._graph, make_step, values, layout=layout, precision=precision))


def solve(
    session: HasGraph,
    a: ArrayLike,
    b: ArrayLike,
    *,
    positive_definite: bool = False,
    triangle: HermitianPart | None = None,
    rcond: float | None = None,
    layout: Layout | None = None,
    verify: bool = False,
    precision: Precision | None = None,
) -> Matrix:
    """Submits the x with a·x = b for a square `a`, by LU with partial pivoting.

    `positive_definite` is half the work, and treats `a` and `triangle` as `cholesky` does.
    It fails if a's scaled condition number is above 1/`rcond`, by default 1/(8·ε).
    """
    part = _part_name(triangle)
    if triangle is not None and not positive_definite:
        raise errors.InvalidArgumentError(
            "triangle needs positive_definite=True; to solve with a triangular matrix, call "
            "solve_triangular()"
        )

    def make_step(a: Operand, b: Operand) -> Step:
        message = Solve(
            a=a,
            b=b,
            positive_definite=bool(positive_definite),
            triangle=part,
            rcond=rcond,
            verify=bool(verify),
        )
        return Step(solve=message)

    sides, ndim = as_target("b", b)
    graph, values = session._graph, [as_matrix("a", a), sides]
    return Matrix(
        *submit(graph, make_step, values, ndims=[ndim], layout=layout, precision=precision)
    )


def _part_name(triangle: HermitianPart | None) -> str:
    """The name of the protocol's enum value."""
    if triangle is None:
        return "HERMITIAN_PART_UNSPECIFIED"
    if triangle not in get_args(HermitianPart):
        raise errors.InvalidArgumentError(
            f"triangle is {triangle!r}; it must be 'lower' or 'upper'"
        )
    return f"HERMITIAN_PART_{triangle.upper()}"
