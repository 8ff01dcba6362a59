"""Singular value decompositions."""

import numbers
from typing import Literal, NamedTuple, Self, overload

from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._functions.arguments import HasGraph, as_matrix
from tilewise._graph.node import Node
from tilewise._graph.steps import submit
from tilewise._matrix.comparison import refuse_comparison
from tilewise._matrix.matrix import Matrix
from tilewise.v1.svd_pb2 import Svd, TruncatedSvd


class SVD(NamedTuple):
    """a ≈ u·diag(s)·vh with k triplets, from `Session.svd` or `Session.truncated_svd`."""

    u: Matrix
    """m×k, with orthonormal columns."""
    s: Matrix
    """A real vector that descends."""
    vh: Matrix
    """k×n, with orthonormal rows."""

    def wait(self) -> Self:
        """Blocks until it is computed, and raises its job's error."""
        self.s.wait()
        return self

    def __eq__(self, other: object) -> bool:
        return refuse_comparison(self, other)

    def __ne__(self, other: object) -> bool:
        return refuse_comparison(self, other)

    def __hash__(self) -> int:
        return id(self)


@overload
def svd(session: HasGraph, a: ArrayLike, *, compute_uv: Literal[True] = True) -> SVD: ...
@overload
def svd(session: HasGraph, a: ArrayLike, *, compute_uv: Literal[False]) -> Matrix: ...
def svd(session: HasGraph, a: ArrayLike, *, compute_uv: bool = True) -> SVD | Matrix:
    """Submits a = u·diag(s)·vh, for a finite matrix whose shorter side is at most 8192.

    The shapes are those of NumPy's `full_matrices=False`. `compute_uv=False` gives s alone.
    """
    ndims = [1, 2, 2] if compute_uv else [1]
    outputs = submit(session._graph, Svd(values_only=not compute_uv), ndims, a=as_matrix("a", a))
    return _triplets(*outputs) if compute_uv else Matrix(*outputs)


def truncated_svd(
    session: HasGraph,
    a: ArrayLike,
    rank: int,
    *,
    oversampling: int = 10,
    power_iterations: int = 2,
    seed: int = 0,
) -> SVD:
    """Submits the leading `rank` singular triplets of any finite matrix, from a random sketch.

    More `oversampling` and `power_iterations` bring it closer where the values decay slowly.
    """
    message = TruncatedSvd(
        rank=_count("rank", rank, bits=63),
        oversampling=_count("oversampling", oversampling, bits=63),
        power_iterations=_count("power_iterations", power_iterations, bits=31),
        seed=_count("seed", seed, bits=64),
    )
    return _triplets(*submit(session._graph, message, [1, 2, 2], a=as_matrix("a", a)))


def _triplets(s: Node, u: Node, vh: Node) -> SVD:
    return SVD(Matrix(u), Matrix(s), Matrix(vh))


def _count(name: str, value: object, bits: int) -> int:
    """A value that fits its field. The service checks the rest."""
    if not isinstance(value, numbers.Integral) or not 0 <= int(value) < 1 << bits:
        raise errors.InvalidArgumentError(
            f"{name} is {value!r}; it must be an integer that is not negative and below 2**{bits}"
        )
    return int(value)
