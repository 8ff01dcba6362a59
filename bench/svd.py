"""The SVD of a tall float64 matrix, from resident data to resident U, s and Vᴴ, beside Dask."""

import functools
import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

import tilewise as tw
from harness import Options, Row, Timer, interleave, timed, timed_step
from inputs import random_matrix

COLUMNS = 128
CHUNK_ROWS = (1000, 4000, 16000, 64000)
SCHEDULERS = ("threads", "distributed", "synchronous")
# Dask's settings are tried on a matrix that is so many times shorter.
TRIAL_SHARE = 8


def run(options: Options) -> Iterator[Row]:
    m = 32_000 if options.quick else 1_000_000
    gpu = options.device == "cuda"
    tall = f"{'GPU' if gpu else 'CPU'} SVD {m}×{COLUMNS}"
    n, rank = (1024, 20) if options.quick else (16384 if gpu else 8192, 100)
    truncated = f"{'GPU' if gpu else 'CPU'} truncated SVD {n}×{n}, rank {rank}"
    if not any(map(options.wants, [tall, truncated])):
        return
    with tw.local(ranks=1 if gpu else options.cores, device="cuda" if gpu else "cpu") as pool:
        if options.wants(tall):
            a = pool.upload(random_matrix(m, COLUMNS))
            _check(a, pool.svd(a))
            ours = timed_step(lambda: pool.svd(a))
            if gpu:
                yield Row(tall, "ms", 1e3 * interleave({"": ours}, options.repeats)[""])
            else:
                yield _beside_dask(tall, ours, m, options)
        if options.wants(truncated):
            a = pool.upload(random_matrix(n, n))
            ours = timed_step(lambda: pool.truncated_svd(a, rank))
            yield Row(truncated, "ms", 1e3 * interleave({"": ours}, options.repeats)[""])


def _check(a: tw.Matrix, found: tw.SVD) -> None:
    probe = np.random.default_rng(0).standard_normal(COLUMNS)
    expected = (a @ probe).numpy()
    rebuilt = (found.u @ (found.s.numpy() * (found.vh @ probe).numpy())).numpy()
    if not np.linalg.norm(rebuilt - expected) <= 1e-12 * np.linalg.norm(expected):
        raise RuntimeError("the decomposition is wrong")


def _beside_dask(work: str, ours: Timer, m: int, options: Options) -> Row:
    import distributed

    cluster = distributed.LocalCluster(
        n_workers=options.cores,
        threads_per_worker=1,
        memory_limit=0,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.ERROR,
    )
    with cluster, distributed.Client(cluster) as client:

        def peer(rows: int, chunk: int, scheduler: str) -> float:
            # Dask's threads want one BLAS thread each, which its workers' processes have.
            if scheduler == "threads":
                return float(client.submit(_dask, rows, chunk, scheduler, pure=False).result())
            return _dask(rows, chunk, scheduler)

        trials = {
            (chunk, scheduler): peer(m // TRIAL_SHARE, chunk, scheduler)
            for chunk in CHUNK_ROWS
            for scheduler in SCHEDULERS
        }
        best = min(trials, key=trials.__getitem__)
        timers: dict[str, Timer] = {"ours": ours, "peer": functools.partial(peer, m, *best)}
        rates = [m / 1e6 / took for took in interleave(timers, options.repeats).values()]
    note = f"chunks of {best[0]} rows, {best[1]} scheduler"
    return Row(work, "million rows/s", rates[0], "dask.array", rates[1], at_least=3, note=note)


def _dask(rows: int, chunk: int, scheduler: str) -> float:
    import dask.array
    import distributed

    def keep(*arrays: Any) -> Any:
        kept = dask.persist(*arrays, scheduler=scheduler)
        if scheduler == "distributed":
            distributed.wait(kept)
        return kept

    generator = dask.array.random.default_rng(0)
    (a,) = keep(generator.standard_normal((rows, COLUMNS), chunks=(chunk, COLUMNS)))
    return timed(lambda: keep(*dask.array.linalg.svd(a, coerce_signs=False)))()
