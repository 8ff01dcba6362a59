"""Singular value decompositions."""

import numbers
from typing import Literal, NamedTuple, Self, overload

from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._functions.arguments import HasGraph, as_matrix
from tilewise._graph.node import Node
from tilewise._graph.steps import submit
from tilewise._matrix.comparison import incomparable
from tilewise._matrix.matrix import Matrix
from tilewise._transport.options import Precision
from tilewise.v1.svd_pb2 import SVD_METHOD_DIRECT, SVD_METHOD_POLAR, Svd, TruncatedSvd

Method = Literal["polar", "direct"]

_METHODS = {None: None, "polar": SVD_METHOD_POLAR, "direct": SVD_METHOD_DIRECT}


@incomparable
class SVD(NamedTuple):
    """a ≈ u·diag(s)·vh with k triplets, from `Session.svd` or `Session.truncated_svd`."""

    u: Matrix
    """m×k, or m×m in full, with orthonormal columns."""
    s: Matrix
    """A real vector that descends."""
    vh: Matrix
    """k×n, or n×n in full, with orthonormal rows."""

    def wait(self) -> Self:
        """Blocks until it is computed, and raises its job's error."""
        self.s.wait()
        return self


@overload
def svd(
    session: HasGraph,
    a: ArrayLike,
    full_matrices: bool = False,
    *,
    compute_uv: Literal[True] = True,
    verify: bool = False,
    method: Method | None = None,
    precision: Precision | None = None,
) -> SVD: ...
@overload
def svd(
    session: HasGraph,
    a: ArrayLike,
    full_matrices: bool = False,
    *,
    compute_uv: Literal[False],
    verify: bool = False,
    method: Method | None = None,
    precision: Precision | None = None,
) -> Matrix: ...
def svd(
    session: HasGraph,
    a: ArrayLike,
    full_matrices: bool = False,
    *,
    compute_uv: bool = True,
    verify: bool = False,
    method: Method | None = None,
    precision: Precision | None = None,
) -> SVD | Matrix:
    """Submits a = u·diag(s)·vh, for any finite matrix.

    `full_matrices` makes u and vh square, and `compute_uv=False` gives s alone. `method` overrides
    the plan's choice.
    """
    if method not in _METHODS:
        raise errors.InvalidArgumentError(f"method is {method!r}; it must be 'polar' or 'direct'")
    message = Svd(
        values_only=not compute_uv,
        full_matrices=bool(full_matrices),
        verify=bool(verify),
        method=_METHODS[method],
    )
    ndims = [1, 2, 2] if compute_uv else [1]
    outputs = submit(session._graph, message, ndims, None, precision, a=as_matrix("a", a))
    return _triplets(*outputs) if compute_uv else Matrix(*outputs)


def truncated_svd(
    session: HasGraph,
    a: ArrayLike,
    rank: int,
    *,
    oversampling: int = 10,
    tolerance: float | None = None,
    power_iterations: int | None = None,
    seed: int = 0,
) -> SVD:
    """Submits the leading `rank` singular triplets of any finite matrix, from a random sketch.

    It iterates until ‖a·v − s·u‖ is at most `tolerance`·s for each triplet, by default 10⁻⁴·s.
    With `power_iterations` it makes so many passes instead, and does not test the result.
    """
    message = TruncatedSvd(
        rank=_count("rank", rank, bits=63),
        oversampling=_count("oversampling", oversampling, bits=63),
        tolerance=tolerance,
        seed=_count("seed", seed, bits=64),
    )
    if power_iterations is not None:
        message.power_iterations = _count("power_iterations", power_iterations, bits=31)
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
