"""Cholesky factors, square linear systems, inverses and determinants."""

from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._functions.arguments import HasGraph, HermitianPart, as_matrix, as_target, part_name
from tilewise._functions.factor.lu_factors import LU
from tilewise._graph.steps import submit
from tilewise._matrix.matrix import Matrix
from tilewise._transport.options import Layout, Precision
from tilewise.v1.solve_pb2 import Cholesky, CholeskySolve, Determinant, Inverse, LuSolve, Solve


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
    a: ArrayLike | LU,
    b: ArrayLike,
    *,
    positive_definite: bool = False,
    triangle: HermitianPart | None = None,
    rcond: float | None = None,
    layout: Layout | None = None,
    verify: bool = False,
    precision: Precision | None = None,
) -> Matrix:
    """Submits the x with a·x = b for a square `a`, or for its factors from `lu`.

    It uses LU with partial pivoting, and turns to QR if that loses the answer.
    `positive_definite` is half the work, and treats `a` and `triangle` as `cholesky` does.
    It fails if a's scaled condition number is above 1/`rcond`, by default 1/(8·ε).
    """
    part = part_name(triangle)
    if triangle is not None and not positive_definite:
        raise errors.InvalidArgumentError(
            "triangle needs positive_definite=True; to solve with a triangular matrix, call "
            "solve_triangular()"
        )
    sides, ndim = as_target("b", b)
    if isinstance(a, LU):
        if positive_definite:
            raise errors.InvalidArgumentError(
                "positive_definite is for a matrix, not for its LU factors; to use a Cholesky "
                "factor again, call cho_solve()"
            )
        outputs = submit(
            session._graph,
            LuSolve(rcond=rcond, verify=bool(verify)),
            [ndim],
            layout,
            precision,
            indices={"lu": {"permutation": a.permutation._node}},
            lu={"factors": a.factors._node, "a": a.a._node},
            b=sides,
        )
        return Matrix(*outputs)
    message = Solve(
        positive_definite=bool(positive_definite), triangle=part, rcond=rcond, verify=bool(verify)
    )
    matrix = as_matrix("a", a)
    return Matrix(*submit(session._graph, message, [ndim], layout, precision, a=matrix, b=sides))


def cho_solve(
    session: HasGraph,
    l: ArrayLike,  # noqa: E741
    b: ArrayLike,
    *,
    rcond: float | None = None,
    layout: Layout | None = None,
    verify: bool = False,
) -> Matrix:
    """Submits the x with l·lᴴ·x = b, for the `l` from `cholesky`. `rcond` is as in `solve`."""
    message = CholeskySolve(rcond=rcond, verify=bool(verify))
    (sides, ndim), factor = as_target("b", b), as_matrix("l", l)
    return Matrix(*submit(session._graph, message, [ndim], layout, factor=factor, b=sides))


def inv(
    session: HasGraph,
    a: ArrayLike,
    rcond: float | None = None,
    *,
    layout: Layout | None = None,
    verify: bool = False,
    precision: Precision | None = None,
) -> Matrix:
    """Submits a⁻¹. It takes `rcond`, and fails, as `solve` does."""
    message = Inverse(rcond=rcond, verify=bool(verify))
    return Matrix(*submit(session._graph, message, [2], layout, precision, a=as_matrix("a", a)))


def determinant(
    session: HasGraph, a: ArrayLike, *, verify: bool = False, precision: Precision | None = None
) -> tuple[Matrix, Matrix, Matrix]:
    """Submits the determinant, its sign and the natural logarithm of its magnitude.

    A singular matrix gives 0, 0 and −∞.
    """
    message = Determinant(verify=bool(verify))
    outputs = submit(session._graph, message, [0, 0, 0], precision=precision, a=as_matrix("a", a))
    value, sign, logarithm = map(Matrix, outputs)
    return value, sign, logarithm
