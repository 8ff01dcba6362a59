"""Eigenproblems of dense random Hermitian matrices, beside cuSOLVER, ScaLAPACK and ELPA.

The rows that end in "stages" or "workspace" need no peer, so choosing only those runs none.
"""

import dataclasses
import functools
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cuda_eigh
import elpa
import scalapack
import tilewise as tw
from harness import Options, Row, Timer, interleave, seconds_of
from tilewise.v1.job_pb2 import StepReport

WARM_UP_ORDER = 768
SCALING_RANKS = 16
PEER_BLOCKS = (16, 32, 64, 128)
TOLERANCE = 1e-11


@dataclasses.dataclass(frozen=True)
class Case:
    device: str
    n: int
    at_least: float | None = None
    dtype: str = "float64"
    share: float = 1  # Of the vectors, from the lowest.
    detailed: bool = True  # Whether its stages and workspace have rows.

    @property
    def vectors(self) -> int:
        return round(self.share * self.n)

    @property
    def work(self) -> str:
        part = {0.0: "values only", 1.0: "all vectors"}.get(
            self.share, f"the lowest {self.share:.0%}"
        )
        kind = "complex " if self.dtype == "complex128" else ""
        return f"{self.device} {kind}eigh n={self.n}, {part}"

    def is_wanted(self, options: Options) -> bool:
        endings = ["", ", stages", ", workspace"] if self.detailed else [""]
        return any(options.wants(self.work + ending) for ending in endings)


class Solver:
    """A Timer of one case on a pool, which checks each result."""

    def __init__(self, pool: tw.Session, case: Case, **settings: Any) -> None:
        self._pool, self._case, self._settings = pool, case, settings
        half = pool.random((case.n, case.n), seed=case.n, dtype=case.dtype)
        self._a = (half + half.H).wait()
        self.report = StepReport()

    def __call__(self) -> float:
        a, count = self._a, self._case.vectors
        subset = None if count == len(a) else (0, count)
        start = time.perf_counter()
        if count:
            w, v = self._pool.eigh(a, subset=subset, **self._settings)
        else:
            w = self._pool.eigvalsh(a, **self._settings)
        values = w.numpy()  # The vectors come from the same step, so they are ready too.
        seconds = time.perf_counter() - start
        self.report = w.wait().report or StepReport()
        if count:
            _check_pairs(values, *map(_product, [a, v, v.H]))
        else:
            _check_values(values, complex(a.trace()).real, float(a.norm()))
        return seconds


Product = Callable[[NDArray[Any]], NDArray[Any]]


def _product(matrix: tw.Matrix) -> Product:
    return lambda x: (matrix @ x.astype(matrix.dtype)).numpy()


def _check_pairs(w: NDArray[Any], a: Product, v: Product, v_adjoint: Product) -> None:
    probe = np.random.default_rng(0).standard_normal(len(w))
    mixed = v(probe)
    _require_close(a(mixed), v(w * probe))
    _require_close(v_adjoint(mixed), probe)


def _check_values(w: NDArray[Any], trace: float, norm: float) -> None:
    _require_close(np.array([w.sum(), np.linalg.norm(w)]), np.array([trace, norm]))


def _require_close(found: NDArray[Any], expected: NDArray[Any]) -> None:
    error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    if not error <= TOLERANCE:
        raise RuntimeError(f"the eigenpairs are wrong, by {error:.1e}")


def _warm_up(pool: tw.Session, cases: list[Case]) -> None:
    for case in {Case("", WARM_UP_ORDER, dtype=c.dtype, share=c.share) for c in cases}:
        for method in "two-stage", "direct":
            Solver(pool, case, method=method)()


def _comparison(case: Case, solver: Solver, ours: float, peer: str, theirs: float) -> Row:
    note = f"{solver.report.algorithm}, {ours:.3g} s against {theirs:.3g} s"
    return Row(case.work, "runs/s", 1 / ours, peer, 1 / theirs, case.at_least, note=note)


def _details(case: Case, solver: Solver, seconds: float, ranks: int) -> Iterator[Row]:
    if case.detailed:
        stages = ", ".join(f"{stage.name} {stage.seconds:.3g}" for stage in solver.report.stages)
        yield Row(f"{case.work}, stages", "s", seconds, note=stages)
        elements = ranks * solver.report.peak_workspace_bytes / np.dtype(case.dtype).itemsize
        yield Row(f"{case.work}, workspace", "n² elements", elements / case.n**2, at_most=3)


def _cusolver(case: Case, options: Options) -> tuple[str, float]:
    cuda_eigh.Eigenproblem(WARM_UP_ORDER, case.dtype, round(case.share * WARM_UP_ORDER)).solve()
    problem = cuda_eigh.Eigenproblem(case.n, case.dtype, case.vectors)
    seconds = seconds_of(problem.solve, options)
    if case.vectors:
        _check_pairs(problem.values(), problem.times_a, problem.times_v, problem.times_v_adjoint)
    else:
        _check_values(problem.values(), problem.trace(), problem.norm())
    return problem.name, seconds


def _on_a_gpu(options: Options) -> Iterator[Row]:
    n = 1024 if options.quick else 16384
    small = [256] if options.quick else [1024, 2048, 4096, 6144, 8192, 12288]
    cases = [
        *(Case("GPU", order, 0.9, detailed=order == 8192) for order in small),
        Case("GPU", n, 1.5),
        Case("GPU", n, 2.5, share=0),
        Case("GPU", n, 2.5, share=0.1),
        Case("GPU", n, 2, dtype="complex128"),
        Case("GPU", 2 * n, 2),
    ]
    if not (cases := [case for case in cases if case.is_wanted(options)]):
        return
    # The peers go first, because a card cannot hold the largest case twice.
    peers = {case: _cusolver(case, options) for case in cases if options.wants(case.work)}
    with tw.local(ranks=1, device="cuda") as pool:
        _warm_up(pool, cases)
        for case in cases:
            solver = Solver(pool, case)
            seconds = seconds_of(solver, options)
            if case in peers:
                yield _comparison(case, solver, seconds, *peers[case])
            yield from _details(case, solver, seconds, ranks=1)


def _cpu_peers(ranks: int, n: int) -> dict[str, Timer]:
    """Each at the settings that were its best for a matrix of half the order."""
    timers: dict[str, Callable[[int, scalapack.Setting], Timer]] = {
        "ScaLAPACK pdsyevd": lambda order, setting: scalapack.timer(
            setting, "syevd", "float64", "L", order, order, 0
        )
    }
    if elpa.can_install():
        width = elpa.fastest_kernel(ranks, n // 2)
        timers[f"ELPA2 {elpa.VERSION} without AVX-512"] = functools.partial(elpa.timer, width)
    else:
        print("ELPA is left out: it needs micromamba, mamba or conda", file=sys.stderr)
    peers = {}
    for name, timer in timers.items():
        setting = scalapack.fastest_setting(ranks, functools.partial(timer, n // 2), PEER_BLOCKS)
        peers[f"{name} ({setting})"] = timer(n, setting)
    return peers


def _on_two_cores(options: Options) -> Iterator[Row]:
    case, ranks = Case("CPU", 512 if options.quick else 4096, 1.1), 2
    if not case.is_wanted(options):
        return
    peers = _cpu_peers(ranks, case.n) if options.wants(case.work) else {}
    with tw.local(ranks=ranks, threads=1, device="cpu") as pool:
        _warm_up(pool, [case])
        solver = Solver(pool, case)
        seconds = interleave({"ours": solver, **peers}, options.repeats)
    if peers:
        best = min(peers, key=seconds.__getitem__)
        yield _comparison(case, solver, seconds["ours"], best, seconds[best])
    yield from _details(case, solver, seconds["ours"], ranks)


def _scaling(options: Options) -> Iterator[Row]:
    """Against one rank's fastest method."""
    case, ranks = Case("CPU", 512 if options.quick else 8192), min(SCALING_RANKS, options.cores)
    work = f"CPU eigh n={case.n}, {ranks} ranks"
    compared = options.wants(f"{work} against 1")
    if not compared and not options.wants(f"{work}, stages"):
        return
    seconds = {}
    for count in [1, ranks] if compared else [ranks]:
        with tw.local(ranks=count, threads=1, device="cpu") as pool:
            _warm_up(pool, [case])
            solver = Solver(pool, case)
            seconds[count] = seconds_of(solver, options)
    if compared:
        yield Row(
            f"{work} against 1",
            "efficiency",
            seconds[1] / seconds[ranks] / ranks,
            at_least=0.7 if ranks == SCALING_RANKS else None,
            note=f"{seconds[ranks]:.3g} s against {seconds[1]:.3g} s",
        )
    for row in _details(case, solver, seconds[ranks], ranks):
        yield dataclasses.replace(row, work=row.work.replace(case.work, work))


def run(options: Options) -> Iterator[Row]:
    if options.device == "cuda":
        yield from _on_a_gpu(options)
    else:
        yield from _on_two_cores(options)
        yield from _scaling(options)
