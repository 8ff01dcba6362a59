"""Products and solves with a triangular matrix."""

from numpy.typing import ArrayLike

from tilewise._functions.arguments import HasGraph, Side, as_matrix, as_target, side_name
from tilewise._graph.steps import submit
from tilewise._matrix.matrix import Matrix
from tilewise._transport.options import Layout, number
from tilewise.v1.triangular_pb2 import Triangular, TriangularMultiply, TriangularSolve


def multiply_triangular(
    session: HasGraph,
    a: ArrayLike,
    b: ArrayLike,
    *,
    lower: bool | None = None,
    unit_diagonal: bool = False,
    side: Side = "left",
    alpha: complex = 1,
    layout: Layout | None = None,
) -> Matrix:
    """Submits α·a·b, or α·b·a from the right, reading one triangle of the square `a`.

    Without `lower`, that is the upper one, unless `a` has only zeros above its diagonal.
    """
    part = _triangle(lower, unit_diagonal)
    message = TriangularMultiply(a=part, side=side_name(side), alpha=number(alpha))
    target, ndim = as_target("b", b, side)
    matrix = {"matrix": as_matrix("a", a)}
    return Matrix(*submit(session._graph, message, [ndim], layout, a=matrix, b=target))


def solve_triangular(
    session: HasGraph,
    a: ArrayLike,
    b: ArrayLike,
    *,
    lower: bool | None = None,
    unit_diagonal: bool = False,
    side: Side = "left",
    alpha: complex = 1,
    rcond: float | None = None,
    layout: Layout | None = None,
    verify: bool = False,
) -> Matrix:
    """Submits α·a⁻¹·b, or α·b·a⁻¹ from the right, reading one triangle of the square `a`.

    Without `lower`, that is the upper one, unless `a` has only zeros above its diagonal.
    It fails if a's scaled condition number is above 1/`rcond`, by default 1/ε.
    """
    part = _triangle(lower, unit_diagonal)
    message = TriangularSolve(
        a=part, side=side_name(side), alpha=number(alpha), rcond=rcond, verify=bool(verify)
    )
    target, ndim = as_target("b", b, side)
    matrix = {"matrix": as_matrix("a", a)}
    return Matrix(*submit(session._graph, message, [ndim], layout, a=matrix, b=target))


def _triangle(lower: bool | None, unit_diagonal: bool) -> Triangular:
    return Triangular(
        lower=None if lower is None else bool(lower), unit_diagonal=bool(unit_diagonal)
    )
