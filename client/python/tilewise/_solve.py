"""Cholesky factors and square linear systems."""

from numpy.typing import ArrayLike

from tilewise._client import Client
from tilewise._matrix import Matrix
from tilewise._options import Layout, Precision
from tilewise._steps import submit
from tilewise._triangular import as_matrix, facing
from tilewise.v1.job_pb2 import Step
from tilewise.v1.operand_pb2 import Operand
from tilewise.v1.solve_pb2 import Cholesky, Solve


def cholesky(
    client: Client, a: ArrayLike, layout: Layout | None, verify: bool, precision: Precision | None
) -> Matrix:
    def make_step(a: Operand) -> Step:
        return Step(cholesky=Cholesky(a=a, verify=bool(verify)))

    return submit(client, make_step, [as_matrix("a", a)], layout=layout, precision=precision)[0]


def solve(
    client: Client,
    a: ArrayLike,
    b: ArrayLike,
    positive_definite: bool,
    rcond: float | None,
    layout: Layout | None,
    verify: bool,
    precision: Precision | None,
) -> Matrix:
    def make_step(a: Operand, b: Operand) -> Step:
        message = Solve(
            a=a, b=b, positive_definite=bool(positive_definite), rcond=rcond, verify=bool(verify)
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
