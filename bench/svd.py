"""The SVD in float64, from resident data to resident U, s and Vᴴ."""

import functools
import logging
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cuda
import scalapack
import tilewise as tw
from harness import Options, Row, Timer, interleave, seconds_of, timed, timed_step
from inputs import random_matrix

COLUMNS = 128
CHUNK_ROWS = (1000, 4000, 16000, 64000)
SCHEDULERS = ("threads", "distributed", "synchronous")
# Dask's settings are tried on a matrix that is so many times shorter.
TRIAL_SHARE = 8
WARM_UP_ORDER = 1500
PEER_BLOCKS = (16, 32, 64)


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
            for note, passes in ("two power iterations", 2), ("converged, flat spectrum", None):
                submit = functools.partial(pool.truncated_svd, a, rank, power_iterations=passes)
                yield Row(f"{truncated}, {note}", "ms", 1e3 * seconds_of(_waiting(submit), options))


def _waiting(submit: Callable[[], tw.SVD]) -> Timer:
    return timed(lambda: submit().wait())


def solvers(options: Options) -> Iterator[Row]:
    """The rows of `solvers`. Those that end in "stages" need no peer."""
    gpu = options.device == "cuda"
    targets: dict[tuple[int, int], float | None] = {(4096, 4096): 1.1}
    if gpu:
        targets = dict.fromkeys([(1_000_000, 1000), (1024, 1024), (4096, 4096)])
        targets |= {(8192, 8192): 1.0, (16384, 16384): 1.0}
    if options.quick:
        targets = {(512, 512): None}
    works = {(m, n): f"{'GPU' if gpu else 'CPU'} SVD {m}×{n}" for m, n in targets}
    shapes = [
        shape
        for shape, work in works.items()
        if options.wants(f"{work}, stages") or options.wants(work)
    ]
    if not shapes:
        return
    with tw.local(ranks=1 if gpu else 2, threads=None if gpu else 1, device=options.device) as pool:
        if gpu:
            small = random_matrix(WARM_UP_ORDER, WARM_UP_ORDER)
            pool.svd(small).wait()
            cuda.PolarSvd(small).solve()
        for shape in shapes:
            yield from _beside_peer(pool, options, works[shape], shape, targets[shape])


def _beside_peer(
    pool: tw.Session, options: Options, work: str, shape: tuple[int, int], target: float | None
) -> Iterator[Row]:
    host = random_matrix(*shape)
    a = pool.upload(host)
    last: dict[str, tw.SVD] = {}

    def decompose() -> None:
        last.clear()
        last["found"] = pool.svd(a).wait()

    ours = seconds_of(timed(decompose), options)
    _check(a, last["found"])
    values, report = last["found"].s.numpy(), last.pop("found").s.report
    assert report is not None
    if options.wants(work):
        on_gpu = options.device == "cuda"
        peer, theirs = _cusolver(host, values, options) if on_gpu else _scalapack(shape, options)
        note = f"{report.algorithm}, {ours:.3g} s against {theirs:.3g} s"
        yield Row(work, "runs/s", 1 / ours, peer, 1 / theirs, target, note=note)
    stages = ", ".join(f"{stage.name} {stage.seconds:.3g}" for stage in report.stages)
    yield Row(f"{work}, stages", "s", ours, note=stages)


def _cusolver(a: NDArray[Any], values: NDArray[Any], options: Options) -> tuple[str, float]:
    peer = cuda.PolarSvd(a)
    seconds = seconds_of(peer.solve, options)
    np.testing.assert_allclose(peer.values(), values, rtol=0, atol=1e-12 * values[0])
    return f"{cuda.solver_name()} Xgesvdp", seconds


def _scalapack(shape: tuple[int, int], options: Options) -> tuple[str, float]:
    """It takes many minutes, so its settings are tried at a quarter of the order."""

    def timer(divisor: int, setting: scalapack.Setting) -> Timer:
        return scalapack.timer(setting, "gesvd", "float64", "V", *(n // divisor for n in shape), 0)

    setting = scalapack.fastest_setting(2, functools.partial(timer, 4), PEER_BLOCKS)
    return f"ScaLAPACK pdgesvd ({setting})", seconds_of(timer(1, setting), options)


def _check(a: tw.Matrix, found: tw.SVD) -> None:
    probe = np.random.default_rng(0).standard_normal(a.shape[1])
    expected = (a @ probe).numpy()
    rebuilt = (found.u @ (found.s.numpy() * (found.vh @ probe).numpy())).numpy()
    errors = [np.linalg.norm(rebuilt - expected) / np.linalg.norm(expected)]
    for basis in found.u, found.vh.T:
        errors.append(
            np.linalg.norm((basis.T @ (basis @ probe)).numpy() - probe) / np.linalg.norm(probe)
        )
    if not np.max(errors) <= 1e-12:
        raise RuntimeError(f"the decomposition is wrong, by {errors}")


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
