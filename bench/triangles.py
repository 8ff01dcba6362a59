"""Gram products and triangular solves in float64, beside ScaLAPACK, cuBLAS and SciPy."""

from collections.abc import Iterator

import numpy as np
import scipy.linalg

import cuda
import scalapack
import tilewise as tw
from harness import Options, Row, interleave, rate_row, timed, timed_step
from inputs import random_matrix


def run(options: Options) -> Iterator[Row]:
    gpu = options.device == "cuda"
    n = (2048 if gpu else 512) if options.quick else (8192 if gpu else 4096)
    label = "GPU" if gpu else "CPU"
    with tw.local(ranks=1 if gpu else options.cores, device="cuda" if gpu else "cpu") as pool:
        if options.wants(work := f"{label} Gram product n={n}"):
            yield _gram(pool, options, work, n)
        if options.wants(work := f"{label} triangular solve with a vector, n={n}"):
            yield _substitution(pool, options, work, n)


def _substitution(pool: tw.Session, options: Options, work: str, n: int) -> Row:
    """With a matrix that has been used before, as in a loop. SciPy checks nothing."""
    host, vector = np.asfortranarray(np.tril(random_matrix(n, n))), random_matrix(n, 1)[:, 0]
    np.fill_diagonal(host, n)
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
        peers = scalapack.peers(options.cores, "syrk", ["CN"], n, n)
    return rate_row(options, work, n**3, timed_step(lambda: a.H @ a), peers)
