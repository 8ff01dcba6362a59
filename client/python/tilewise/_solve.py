"""Cholesky factors and square linear systems."""

from typing import Literal, get_args

from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._client import Client
from tilewise._matrix import Matrix
from tilewise._options import Layout, Precision
from tilewise._steps import submit
from tilewise._triangular import as_matrix, facing
from tilewise.v1.job_pb2 import Step
from tilewise.v1.operand_pb2 import Operand
from tilewise.v1.solve_pb2 import Cholesky, Solve

HermitianPart = Literal["lower", "upper"]


def cholesky(
    client: Client,
    a: ArrayLike,
    triangle: HermitianPart | None,
    layout: Layout | None,
    verify: bool,
    precision: Precision | None,
) -> Matrix:
    part = _part_name(triangle)

    def make_step(a: Operand) -> Step:
        return Step(cholesky=Cholesky(a=a, triangle=part, verify=bool(verify)))

    return submit(client, make_step, [as_matrix("a", a)], layout=layout, precision=precision)[0]


def solve(
    client: Client,
    a: ArrayLike,
    b: ArrayLike,
    positive_definite: bool,
    triangle: HermitianPart | None,
    rcond: float | None,
    layout: Layout | None,
    verify: bool,
    precision: Precision | None,
) -> Matrix:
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

    value, ndim = facing("b", b, "left")
    return submit(
        client,
        make_step,
        [as_matrix("a", a), value],
        ndims=[ndim],
        layout=layout,
        precision=precision,
    )[0]


def _part_name(triangle: HermitianPart | None) -> str:
    """The name of the protocol's enum value."""
    if triangle is None:
        return "HERMITIAN_PART_UNSPECIFIED"
    if triangle not in get_args(HermitianPart):
        raise errors.InvalidArgumentError(
            f"triangle is {triangle!r}; it must be 'lower' or 'upper'"
        )
    return f"HERMITIAN_PART_{triangle.upper()}"
