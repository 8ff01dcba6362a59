"""Singular value decompositions."""

import numbers
from typing import NamedTuple, Self

from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._client import Client
from tilewise._matrix import Matrix
from tilewise._steps import submit
from tilewise._triangular import as_matrix
from tilewise.v1.job_pb2 import Step
from tilewise.v1.operand_pb2 import Operand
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


def svd(client: Client, a: ArrayLike, compute_uv: bool) -> SVD | Matrix:
    def make_step(a: Operand) -> Step:
        return Step(svd=Svd(a=a, values_only=not compute_uv))

    ndims = [1, 2, 2] if compute_uv else [1]
    outputs = submit(client, make_step, [as_matrix("a", a)], ndims=ndims)
    return _triplets(*outputs) if compute_uv else outputs[0]


def truncated_svd(
    client: Client, a: ArrayLike, rank: int, oversampling: int, power_iterations: int, seed: int
) -> SVD:
    settings = TruncatedSvd(
        rank=_count("rank", rank, bits=63),
        oversampling=_count("oversampling", oversampling, bits=63),
        power_iterations=_count("power_iterations", power_iterations, bits=31),
        seed=_count("seed", seed, bits=64),
    )

    def make_step(a: Operand) -> Step:
        settings.a.CopyFrom(a)
        return Step(truncated_svd=settings)

    return _triplets(*submit(client, make_step, [as_matrix("a", a)], ndims=[1, 2, 2]))


def _triplets(s: Matrix, u: Matrix, vh: Matrix) -> SVD:
    return SVD(u, s, vh)


def _count(name: str, value: object, bits: int) -> int:
    """A value that fits its field. The service checks the rest."""
    if not isinstance(value, numbers.Integral) or not 0 <= int(value) < 1 << bits:
        raise errors.InvalidArgumentError(
            f"{name} is {value!r}; it must be an integer that is not negative and below 2**{bits}"
        )
    return int(value)
