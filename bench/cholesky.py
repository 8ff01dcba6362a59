"""Cholesky, square systems and Gram products in float64, beside ScaLAPACK, cuSOLVER and cuBLAS."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

import cuda
import scalapack
import tilewise as tw
from harness import Options, Row, Timer, interleave, timed, timed_step
from inputs import random_matrix

Peers = dict[str, Timer]


def run(options: Options) -> Iterator[Row]:
    gpu = options.device == "cuda"
    if gpu:
        n, m = (2048, 2048) if options.quick else (16384, 8192)
    else:
        n, m = (512, 512) if options.quick else (8192, 4096)
    label = "GPU" if gpu else "CPU"
    with tw.local(ranks=1 if gpu else options.cores, device="cuda" if gpu else "cpu") as pool:
        if options.wants(work := f"{label} Cholesky n={n}"):
            yield from _cholesky(pool, options, work, n)
        if options.wants(work := f"{label} general solve n={m}"):
            yield _solve(pool, options, work, m)
        if options.wants(work := f"{label} Gram product n={m}"):
            yield _gram(pool, options, work, m)
        if options.wants(work := f"{label} triangular solve with a vector, n={m}"):
            yield _substitution(pool, options, work, m)


def _row(
    options: Options,
    work: str,
    flops: float,
    step: Callable[[], tw.Matrix],
    peers: Peers,
    target: float | None = None,
) -> Row:
    """Compares with the fastest of the peers."""
    unit, scale = ("TFLOP/s", 1e12) if options.device == "cuda" else ("GFLOP/s", 1e9)
    seconds = interleave({"ours": timed_step(step), **peers}, options.repeats)
    best = min(peers, key=seconds.__getitem__)
    ours, theirs = (flops / scale / seconds[who] for who in ("ours", best))
    return Row(work, unit, ours, best, theirs, at_least=target)


def _scalapack(options: Options, routine: str, modes: list[str], n: int, k: int) -> Peers:
    peers = {}
    for mode in modes:
        problem = routine, "float64", mode, n, n, k
        setting = scalapack.tune(options.cores, *problem)
        peers[f"ScaLAPACK {routine} {mode} ({setting})"] = scalapack.timer(setting, *problem)
    return peers


def _dominant(n: int) -> NDArray[np.float64]:
    """A symmetric positive definite matrix."""
    a: NDArray[np.float64] = random_matrix(n, n)
    a = (a + a.T) / 2
    np.fill_diagonal(a, n)
    return a


def _cholesky(pool: tw.Session, options: Options, work: str, n: int) -> Iterator[Row]:
    host = _dominant(n)
    a = pool.upload(host)
    if options.device == "cuda":
        square = cuda.Square(host)
        peers, target = {f"cuSOLVER potrf {uplo}": square.potrf(uplo) for uplo in "LU"}, 1.0
    else:
        peers, target = _scalapack(options, "potrf", ["L", "U"], n, n), 1.1
    yield _row(options, work, n**3 / 3, lambda: pool.cholesky(a), peers, target)
    if options.device == "cuda":
        work += ", one triangle"
        yield _row(options, work, n**3 / 3, lambda: pool.cholesky(a, triangle="lower"), peers)


def _solve(pool: tw.Session, options: Options, work: str, n: int) -> Row:
    """Ours also scales the system, estimates its condition and checks the residual."""
    host, vector = random_matrix(n, n), random_matrix(n, 1)
    a, b = pool.upload(host), pool.upload(vector)
    if options.device == "cuda":
        peers = {"cuSOLVER getrf and getrs": cuda.Square(host).gesv(vector)}
    else:
        peers = _scalapack(options, "gesv", ["N"], n, 1)
    return _row(options, work, 2 * n**3 / 3, lambda: pool.solve(a, b), peers)


def _substitution(pool: tw.Session, options: Options, work: str, n: int) -> Row:
    """With a matrix that has been used before, as in a loop. SciPy checks nothing."""
    host, vector = np.asfortranarray(np.tril(_dominant(n))), random_matrix(n, 1)[:, 0]
    a, b = pool.upload(host), pool.upload(vector)
    timers = {
        "ours": timed_step(lambda: pool.solve_triangular(a, b)),
        "SciPy": timed(
            lambda: scipy.linalg.solve_triangular(host, vector, lower=True, check_finite=False)
        ),
    }
    ours, theirs = (1e3 * took for took in interleave(timers, options.repeats).values())
    return Row(work, "ms", ours, "SciPy", theirs, at_most=2)


def _gram(pool: tw.Session, options: Options, work: str, n: int) -> Row:
    """The peers leave the other triangle empty."""
    host = random_matrix(n, n)
    a = pool.upload(host)
    if options.device == "cuda":
        peers = {"cuBLAS syrk": cuda.Square(host).syrk()}
    else:
        peers = _scalapack(options, "syrk", ["CN"], n, n)
    return _row(options, work, n**3, lambda: a.H @ a, peers)
