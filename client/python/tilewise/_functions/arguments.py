"""The arguments that several families take."""

from typing import Literal, Protocol, get_args

from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._graph.graph import Graph
from tilewise._graph.node import Value
from tilewise._matrix.matrix import as_value

Side = Literal["left", "right"]
HermitianPart = Literal["lower", "upper"]


class HasGraph(Protocol):
    """A `Session`, as far as an operation needs it."""

    _graph: Graph


def side_name(side: Side) -> str:
    """The name of the protocol's enum value."""
    if side not in get_args(Side):
        raise errors.InvalidArgumentError(f"side is {side!r}; it must be 'left' or 'right'")
    return f"SIDE_{side.upper()}"


def part_name(triangle: HermitianPart | None) -> str:
    """The name of the protocol's enum value."""
    if triangle is None:
        return "HERMITIAN_PART_UNSPECIFIED"
    if triangle not in get_args(HermitianPart):
        raise errors.InvalidArgumentError(
            f"triangle is {triangle!r}; it must be 'lower' or 'upper'"
        )
    return f"HERMITIAN_PART_{triangle.upper()}"


def as_matrix(label: str, matrix: ArrayLike) -> Value:
    value = as_value(matrix)
    if value.ndim != 2:
        raise errors.InvalidArgumentError(
            f"{label} has shape {value.shape}; it must have two dimensions"
        )
    return value


def as_target(label: str, operand: ArrayLike, side: Side = "left") -> tuple[Value, int]:
    """What a matrix on `side` acts on, and its dimensions. From the right, a vector is a row."""
    value = as_value(operand)
    if not value.ndim:
        raise errors.InvalidArgumentError(f"{label} is one number; it must be a vector or a matrix")
    return value[None] if side == "right" and value.ndim == 1 else value, value.ndim
