"""Products and solves with a triangular matrix."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from tilewise._functions.arguments import HasGraph, Side, as_matrix, as_target, side_name
from tilewise._graph.steps import submit
from tilewise._matrix.matrix import Matrix
from tilewise._transport.options import Layout, number
from tilewise.v1.job_pb2 import Step
from tilewise.v1.operand_pb2 import Operand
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

    def make_step(**fields: Any) -> Step:
        return Step(triangular_multiply=TriangularMultiply(**fields))

    return _submit(session, make_step, a, b, lower, unit_diagonal, side, complex(alpha), layout)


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

    def make_step(**fields: Any) -> Step:
        return Step(triangular_solve=TriangularSolve(rcond=rcond, verify=bool(verify), **fields))

    return _submit(session, make_step, a, b, lower, unit_diagonal, side, complex(alpha), layout)


def _submit(
    session: HasGraph,
    make_step: Callable[..., Step],
    a: ArrayLike,
    b: ArrayLike,
    lower: bool | None,
    unit_diagonal: bool,
    side: Side,
    alpha: complex,
    layout: Layout | None,
) -> Matrix:
    """Gives `make_step` the fields that both messages have."""
    name = side_name(side)
    lower = None if lower is None else bool(lower)

    def with_operands(matrix: Operand, b: Operand) -> Step:
        part = Triangular(matrix=matrix, lower=lower, unit_diagonal=bool(unit_diagonal))
        return make_step(a=part, b=b, side=name, alpha=number(alpha))

    target, ndim = as_target("b", b, side)
    graph, values = session._graph, [as_matrix("a", a), target]
    return Matrix(
        *submit(graph, with_operands, values, ndims=[ndim], numbers=[alpha], layout=layout)
    )
