"""Factorizations and square systems in float64, beside cuSOLVER and ScaLAPACK.

Ours also check their input, and the solves their condition and residual. The peers check nothing.
"""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import cuda
import qr
import scalapack
import svd
import tilewise as tw
from harness import Options, Pending, Row, Timer, rate_row, timed_step
from inputs import random_matrix


class Operands:
    """Those of one order. Each is made when a row first needs it."""

    def __init__(self, pool: tw.Session, n: int) -> None:
        self.pool, self.n = pool, n
        self.vector = random_matrix(n, 1)
        self.b = pool.upload(self.vector)

    @functools.cached_property
    def _host(self) -> NDArray[np.float64]:
        return random_matrix(self.n, self.n)

    @functools.cached_property
    def general(self) -> tw.Matrix:
        return self.pool.upload(self._host)

    @functools.cached_property
    def definite(self) -> tw.Matrix:
        below = self.general.tril(-1)
        return (below + below.T + self.n * self.pool.eye(self.n)).wait()

    @functools.cached_property
    def general_peer(self) -> cuda.Square:
        return cuda.Square(self._host)

    @functools.cached_property
    def definite_peer(self) -> cuda.Square:
        """Its lower triangle is that of `definite`, and its upper is as good."""
        diagonal = self._host.diagonal().copy()
        np.fill_diagonal(self._host, self.n)
        square = cuda.Square(self._host)
        np.fill_diagonal(self._host, diagonal)
        return square


class Work(NamedTuple):
    cubes: float  # its flops over n³
    step: Callable[[Operands, bool], Pending]  # also takes `verify`
    cusolver: Callable[[Operands], dict[str, Timer]]
    scalapack: tuple[str, list[str]] | None = None  # the routine and its modes


def _potrf(m: Operands, solves: bool = False) -> dict[str, Timer]:
    name, b = ("potrf and potrs", m.vector) if solves else ("potrf", None)
    return {f"{cuda.solver_name()} {name} {part}": m.definite_peer.potrf(part, b) for part in "LU"}


def _getrf(m: Operands, b: NDArray[np.float64] | None = None) -> dict[str, Timer]:
    name = "getrf" if b is None else "getrf and getrs"
    return {f"{cuda.solver_name()} {name}": m.general_peer.getrf(b)}


WORKS = {
    "Cholesky": Work(
        1 / 3,
        lambda m, verify: m.pool.cholesky(m.definite, verify=verify),
        _potrf,
        ("potrf", ["L", "U"]),
    ),
    "Cholesky of one triangle": Work(
        1 / 3,
        lambda m, verify: m.pool.cholesky(m.definite, triangle="lower", verify=verify),
        _potrf,
    ),
    "positive definite solve": Work(
        1 / 3,
        lambda m, verify: m.pool.solve(m.definite, m.b, positive_definite=True, verify=verify),
        lambda m: _potrf(m, solves=True),
    ),
    "LU": Work(
        2 / 3, lambda m, verify: m.pool.lu(m.general, verify=verify), _getrf, ("getrf", ["N"])
    ),
    "general solve": Work(
        2 / 3,
        lambda m, verify: m.pool.solve(m.general, m.b, verify=verify),
        lambda m: _getrf(m, m.vector),
        ("gesv", ["N"]),
    ),
    "inverse": Work(
        2,
        lambda m, verify: m.pool.inv(m.general, verify=verify),
        lambda m: _getrf(m, np.eye(m.n)),
    ),
}

# For each order, the works and their least ratios.
Targets = dict[int, dict[str, float | None]]
ON_GPU: Targets = {
    4096: {"Cholesky": 0.8, "positive definite solve": 0.8, "LU": None, "general solve": 0.8},
    8192: {"Cholesky": None, "general solve": None},
    16384: {
        "Cholesky": 1.0,
        "Cholesky of one triangle": None,
        "positive definite solve": 0.95,
        "LU": 1.0,
        "general solve": 1.3,
        "inverse": 1.0,
    },
}
ON_CPU: Targets = {4096: {"general solve": None}, 8192: {"Cholesky": 1.1, "LU": 1.1}}


def run(options: Options) -> Iterator[Row]:
    yield from _square(options)
    yield from qr.solvers(options)
    yield from svd.solvers(options)


def _square(options: Options) -> Iterator[Row]:
    gpu = options.device == "cuda"
    for order, targets in (ON_GPU if gpu else ON_CPU).items():
        n = order // 16 if options.quick else order
        titles = {name: f"{'GPU' if gpu else 'CPU'} {name} n={n}" for name in targets}
        wanted = [name for name in targets if options.wants(titles[name])]
        if not wanted:
            continue
        with tw.local(ranks=1 if gpu else options.cores, device="cuda" if gpu else "cpu") as pool:
            operands = Operands(pool, n)
            for name in wanted:
                yield _measure(options, titles[name], WORKS[name], operands, targets[name])


def _measure(
    options: Options, title: str, work: Work, operands: Operands, target: float | None
) -> Row:
    """The result is verified once, which is not timed."""
    work.step(operands, True).wait()
    n = operands.n
    if options.device == "cuda":
        peers = work.cusolver(operands)
    else:
        assert work.scalapack is not None
        peers = scalapack.peers(options.cores, *work.scalapack, n, 1)
    ours = timed_step(lambda: work.step(operands, False))
    return rate_row(options, title, work.cubes * n**3, ours, peers, target)
