"""Products and solves with a triangular matrix."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, get_args

from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._client import Client
from tilewise._matrix import Matrix
from tilewise._options import Layout
from tilewise._steps import Value, as_value, number, submit
from tilewise.v1.job_pb2 import Step
from tilewise.v1.operand_pb2 import Operand
from tilewise.v1.triangular_pb2 import Triangular, TriangularMultiply, TriangularSolve

Side = Literal["left", "right"]


def side_name(side: Side) -> str:
    """The name of the protocol's enum value."""
    if side not in get_args(Side):
        raise errors.InvalidArgumentError(f"side is {side!r}; it must be 'left' or 'right'")
    return f"SIDE_{side.upper()}"


def as_matrix(label: str, matrix: ArrayLike) -> Value:
    value = as_value(matrix)
    if value.ndim != 2:
        raise errors.InvalidArgumentError(
            f"{label} has shape {value.shape}; it must have two dimensions"
        )
    return value


def facing(label: str, operand: ArrayLike, side: Side) -> tuple[Value, int]:
    """What a matrix on `side` acts on, and its dimensions. From the right, a vector is a row."""
    value = as_value(operand)
    if not value.ndim:
        raise errors.InvalidArgumentError(f"{label} is one number; it must be a vector or a matrix")
    return value[None] if side == "right" and value.ndim == 1 else value, value.ndim


class Triangle(NamedTuple):
    """One triangle of a matrix, and the side that it acts from."""

    matrix: ArrayLike
    lower: bool | None
    unit_diagonal: bool
    side: Side


def multiply(
    client: Client, a: Triangle, b: ArrayLike, alpha: complex, layout: Layout | None
) -> Matrix:
    def make_step(**fields: Any) -> Step:
        return Step(triangular_multiply=TriangularMultiply(**fields))

    return _sweep(client, make_step, a, b, complex(alpha), layout)


def solve(
    client: Client,
    a: Triangle,
    b: ArrayLike,
    alpha: complex,
    rcond: float | None,
    layout: Layout | None,
    verify: bool,
) -> Matrix:
    def make_step(**fields: Any) -> Step:
        return Step(triangular_solve=TriangularSolve(rcond=rcond, verify=bool(verify), **fields))

    return _sweep(client, make_step, a, b, complex(alpha), layout)


def _sweep(
    client: Client,
    make_step: Callable[..., Step],
    a: Triangle,
    b: ArrayLike,
    alpha: complex,
    layout: Layout | None,
) -> Matrix:
    side = side_name(a.side)
    lower = None if a.lower is None else bool(a.lower)

    def with_operands(matrix: Operand, b: Operand) -> Step:
        part = Triangular(matrix=matrix, lower=lower, unit_diagonal=bool(a.unit_diagonal))
        return make_step(a=part, b=b, side=side, alpha=number(alpha))

    value, ndim = facing("b", b, a.side)
    values = [as_matrix("a", a.matrix), value]
    return submit(client, with_operands, values, ndims=[ndim], numbers=[alpha], layout=layout)[0]
