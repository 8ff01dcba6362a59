"""The Python SDK: its wire rate, and whole products from NumPy to NumPy beside NumPy and Dask."""

import contextlib
import functools
import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tilewise as tw
from harness import Options, Row, Timer, interleave, timed
from inputs import random_matrix
from service import WIRE_TARGET_CORES, service_over_tcp


def run(options: Options) -> Iterator[Row]:
    yield from _wire(options)
    yield from _product(options)


def _wire(options: Options) -> Iterator[Row]:
    rows, cols = (4096, 4096) if options.quick else (32768, 16384)
    names = {way: f"Python wire {way}, {rows * cols * 8 >> 20} MiB" for way in ("up", "down")}
    if not any(map(options.wants, names.values())):
        return
    host = random_matrix(cols, rows).T  # in NumPy's usual order
    out = np.empty_like(host)
    with service_over_tcp(1, options.device) as address, tw.connect(address) as pool:
        resident = [pool.upload(host)]

        def upload() -> float:
            pool.delete(resident.pop())
            return timed(lambda: resident.append(pool.upload(host)))()

        resident[0].numpy(out)
        out.fill(np.nan)
        timers = {"up": upload, "down": timed(lambda: resident[0].numpy(out))}
        seconds = interleave(timers, options.repeats)
    if not np.array_equal(host, out):
        raise RuntimeError("the matrix came back changed")
    target = 4 if options.cores >= WIRE_TARGET_CORES else None
    for way, name in names.items():
        rate = host.nbytes / 1e9 / seconds[way]
        yield Row(name, "GB/s", rate, at_least=target, note=f"{options.cores} cores, loopback TCP")


def _product(options: Options) -> Iterator[Row]:
    gpu = options.device == "cuda"
    n = 1024 if options.quick else 16384 if gpu else 4096
    if not options.wants(name := f"NumPy in, NumPy out, {'GPU' if gpu else 'CPU'} n={n}"):
        return
    a, b = np.vsplit(random_matrix(n, 2 * n).T, 2)
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(
            tw.local(ranks=1, device="cuda") if gpu else tw.local(options.cores, device="cpu")
        )
        _check(a, b, pool.multiply(a, b).numpy())
        timers = {"ours": timed(lambda: pool.multiply(a, b).numpy()), "NumPy": timed(lambda: a @ b)}
        if not gpu:
            timers["dask.array"], chunk = stack.enter_context(_dask(a, b, options))
        seconds = interleave(timers, options.repeats)
    rates = {who: 2 * n**3 / 1e9 / took for who, took in seconds.items()}
    row = functools.partial(Row, name, "GFLOP/s", rates["ours"])
    yield row("NumPy", rates["NumPy"], at_least=4 if gpu else None)
    if not gpu:
        yield row("dask.array", rates["dask.array"], at_least=1, note=f"chunks of {chunk}")


@contextlib.contextmanager
def _dask(a: NDArray[Any], b: NDArray[Any], options: Options) -> Iterator[tuple[Timer, str]]:
    """Yields a timer for the product on two workers at their best chunks, and those chunks."""
    import dask.array
    import distributed

    n = len(a)
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=max(options.cores // 2, 1),
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.ERROR,
    )
    with cluster, distributed.Client(cluster) as client:

        def spread(matrix: NDArray[Any], rows: int, cols: int) -> Any:
            # Scattered, because arrays inside a graph would be hashed and pass the scheduler.
            bands = [np.hsplit(band, n // cols) for band in np.vsplit(matrix, n // rows)]
            futures = client.scatter([part for band in bands for part in band], hash=False)
            parts = (dask.array.from_delayed(part, (rows, cols), matrix.dtype) for part in futures)
            return dask.array.block([[next(parts) for _ in band] for band in bands])

        def product(edge: int, inner: int) -> Any:
            return (spread(a, edge, inner) @ spread(b, inner, edge)).compute()

        _check(a, b, product(n // 2, n))
        timers = {
            f"{edge}×{inner}": timed(functools.partial(product, edge, inner))
            for edge in (n // 2, n // 4)
            for inner in (n, edge)
        }
        trial = interleave(timers, 1)
        best = min(trial, key=trial.__getitem__)
        yield timers[best], best


def _check(a: NDArray[Any], b: NDArray[Any], product: NDArray[Any]) -> None:
    probe = np.random.default_rng(0).standard_normal(len(a))
    expected = a @ (b @ probe)
    if not np.linalg.norm(product @ probe - expected) <= 1e-12 * np.linalg.norm(expected):
        raise RuntimeError("the product is wrong")
