"""Cholesky factors and square linear systems."""

from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._functions.arguments import HasGraph, HermitianPart, as_matrix, as_target, part_name
from tilewise._graph.steps import submit
from tilewise._matrix.matrix import Matrix
from tilewise._transport.options import Layout, Precision
from tilewise.v1.solve_pb2 import Cholesky, Solve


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
    message = Cholesky(triangle=part_name(triangle), verify=bool(verify))
    return Matrix(*submit(session._graph, message, [2], layout, precision, a=as_matrix("a", a)))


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
    part = part_name(triangle)
    if triangle is not None and not positive_definite:
        raise errors.InvalidArgumentError(
            "triangle needs positive_definite=True; to solve with a triangular matrix, call "
            "solve_triangular()"
        )
    message = Solve(
        positive_definite=bool(positive_definite), triangle=part, rcond=rcond, verify=bool(verify)
    )
    (sides, ndim), matrix = as_target("b", b), as_matrix("a", a)
    return Matrix(*submit(session._graph, message, [ndim], layout, precision, a=matrix, b=sides))
