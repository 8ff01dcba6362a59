"""Starts a private pool, runs real jobs on it, checks each against NumPy and prints its rate."""

import argparse
import os
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilewise as tw


def check(title: str, result: tw.Matrix, expected: NDArray[Any]) -> None:
    error = np.linalg.norm(result.numpy() - expected) / np.linalg.norm(expected)
    if not error < 100 * np.finfo(result.dtype).eps:
        raise SystemExit(f"{title}: the relative error is {error:.1e}")
    report = result.report
    assert report is not None
    rate = report.flops_per_second / 1e9
    print(f"{title:<44}{rate:9.1f} GFLOP/s  error {error:.0e}  {report.algorithm}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("--ranks", type=int, default=min(4, len(os.sched_getaffinity(0))))
    parser.add_argument("-n", type=int, default=2048, help="the size of the square matrices")
    args = parser.parse_args()
    n = args.n
    rng = np.random.default_rng(0)
    square, tall = rng.standard_normal((n, n)), rng.standard_normal((50 * n, 64))
    waves = rng.standard_normal((n // 2, n)).view(np.complex128)

    start = time.perf_counter()
    with tw.local(ranks=args.ranks) as s:
        pool = s.status()
        print(
            f"{len(pool.ranks)} ranks on {pool.ranks[0].device_name}, as a "
            f"{pool.grid_rows}×{pool.grid_cols} grid, ready in {time.perf_counter() - start:.1f} s"
        )
        start = time.perf_counter()
        a, t, z = s.upload(square), s.upload(tall), s.upload(waves)
        gigabytes = (a.nbytes + t.nbytes + z.nbytes) / 1e9
        print(f"{'Upload':<44}{gigabytes / (time.perf_counter() - start):9.1f} GB/s")
        check(f"A·Aᵀ, float64 {n}×{n}", (a @ a.T).wait(), square @ square.T)
        check(f"Zᴴ·Z, complex128 {n // 2}×{n // 2}", (z.H @ z).wait(), waves.conj().T @ waves)
        check(f"Tᵀ·T, float64 {50 * n}×64", (t.T @ t).wait(), tall.T @ tall)
        x = rng.standard_normal(64)
        check(f"Least squares, float64 {50 * n}×64", s.lstsq(t, tall @ x).x.wait(), x)
        f = s.qr(a)
        check(f"Q·R of A = QR, float64 {n}×{n}", f.apply(f.r).wait(), square)


if __name__ == "__main__":
    main()
