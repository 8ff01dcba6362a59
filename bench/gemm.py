"""Products of resident operands, as the client sees them, beside OpenBLAS, ScaLAPACK and cuBLAS."""

import functools
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
import threadpoolctl
from numpy.typing import NDArray

import cuda
import scalapack
import tilewise as tw
from harness import Options, Row, interleave, run_program, timed, timed_step
from inputs import random_matrix
from service import service_over_tcp

TYPES = ("float64", "complex128")
MODES = ("NN", "NT", "TN", "TT")
_GPU_GOALS = {("float64", 16384): 1.5, ("complex128", 8192): 2.2, ("complex128", 16384): 2.2}


def run(options: Options) -> Iterator[Row]:
    yield from _latency(options)
    if options.device == "cuda":
        with tw.local(ranks=1, device="cuda") as pool:
            for n in (1024,) if options.quick else (8192, 16384):
                yield from _square_on_gpu(pool, options, n)
        return
    with tw.local(ranks=options.cores, device="cpu") as pool:
        n = 512 if options.quick else 4096
        if options.cores >= 16:
            yield from _many_ranks(pool, options, 2 * n, tuned_at=n)
        else:
            yield from _square_on_cpu(pool, options, n)
        yield from _gram(pool, options, 20_000 if options.quick else 400_000, 256)
        yield from _workspace(pool, options, 2 * n)
    yield from _long_sum(options)


def _flops(dtype: str, m: int, n: int, k: int) -> float:
    return (8.0 if dtype == "complex128" else 2.0) * m * n * k


def _oriented(mode: str, a: Any, b: Any) -> tuple[Any, Any]:
    return (a.T if mode[0] == "T" else a), (b.T if mode[1] == "T" else b)


def _cases(
    pool: tw.Session, options: Options, label: str, n: int, types: tuple[str, ...] = TYPES
) -> Iterator[tuple[str, str, NDArray[Any], functools.partial[Any]]]:
    """Yields a row's name, its mode, a host copy of its operands, and the step to time."""
    for dtype in types:
        names = {mode: f"{label} {dtype} {mode} n={n}" for mode in MODES}
        modes = [mode for mode in MODES if options.wants(names[mode])]
        if not modes:
            continue
        host = random_matrix(n, n, dtype)
        a, b = pool.upload(host), pool.upload(host)
        for mode in modes:
            yield (
                names[mode],
                mode,
                host,
                functools.partial(operator.matmul, *_oriented(mode, a, b)),
            )


def _square_on_cpu(pool: tw.Session, options: Options, n: int) -> Iterator[Row]:
    @functools.cache
    def best(mode: str) -> scalapack.Setting:
        return scalapack.tune(options.cores, "gemm", "float64", mode, n, n, n)

    for name, mode, host, step in _cases(pool, options, "CPU", n):
        local = functools.partial(np.matmul, *_oriented(mode, host, host.copy("F")), host.copy("F"))
        timers = {
            "ours": timed_step(step),
            "OpenBLAS": timed(local),
            "ScaLAPACK": scalapack.timer(best(mode), "gemm", host.dtype, mode, n, n, n),
        }
        work = _flops(host.dtype.name, n, n, n) / 1e9
        rates = {who: work / took for who, took in interleave(timers, options.repeats).items()}
        row = functools.partial(Row, name, "GFLOP/s", rates["ours"])
        yield row("OpenBLAS", rates["OpenBLAS"], at_least=0.92)
        yield row("ScaLAPACK", rates["ScaLAPACK"], at_least=1.1, note=str(best(mode)))


def _beside_scalapack(
    name: str,
    options: Options,
    step: Any,
    setting: scalapack.Setting,
    *work: Any,
    half: bool = False,
) -> Row:
    """`work` is the type, the mode, m, n and k."""
    peer = scalapack.timer(setting, "syrk" if half else "gemm", *work)
    seconds = interleave({"ours": timed_step(step), "peer": peer}, options.repeats)
    flops = _flops(work[0], *work[2:]) / (2 if half else 1)
    ours, theirs = (flops / 1e9 / took for took in seconds.values())
    return Row(name, "GFLOP/s", ours, "ScaLAPACK", theirs, at_least=1.1, note=str(setting))


def _many_ranks(pool: tw.Session, options: Options, n: int, tuned_at: int) -> Iterator[Row]:
    for name, mode, _, step in _cases(pool, options, f"{options.cores} ranks", n, ("float64",)):
        if mode in ("NN", "TN"):
            setting = scalapack.tune(options.cores, "gemm", "float64", mode, *[tuned_at] * 3)
            yield _beside_scalapack(name, options, step, setting, "float64", mode, n, n, n)


def _gram(pool: tw.Session, options: Options, m: int, n: int) -> Iterator[Row]:
    """Both sides compute one triangle, and the rates count only that."""
    setting = functools.cache(
        lambda: scalapack.tune(options.cores, "syrk", "float64", "CN", n, n, m)
    )
    for dtype in TYPES:
        if options.wants(name := f"CPU {dtype} AᴴA {m}×{n}"):
            a = pool.upload(random_matrix(m, n, dtype))
            step = functools.partial(operator.matmul, a.H, a)
            yield _beside_scalapack(name, options, step, setting(), dtype, "CN", n, n, m, half=True)


def _long_sum(options: Options) -> Iterator[Row]:
    m, k, ranks = (128, 8192, 2) if options.quick else (1024, 262144, 8)
    name = f"{ranks} ranks float64 {m}×{k} times {k}×{m}"
    if options.cores < ranks or not options.wants(name):
        return
    left, right = random_matrix(m, k), random_matrix(k, m)
    with (
        tw.local(ranks=ranks, device="cpu", threads=1) as pool,
        threadpoolctl.threadpool_limits(ranks),
    ):
        step = functools.partial(operator.matmul, pool.upload(left), pool.upload(right))
        timers = {"ours": timed_step(step), "OpenBLAS": timed(lambda: left @ right)}
        seconds = interleave(timers, options.repeats)
    ours, theirs = (_flops("float64", m, m, k) / 1e9 / took for took in seconds.values())
    yield Row(name, "GFLOP/s", ours, f"OpenBLAS, {ranks} threads", theirs, at_least=0.95)


def _workspace(pool: tw.Session, options: Options, n: int) -> Iterator[Row]:
    for name, _, host, step in _cases(pool, options, "Workspace", n, ("float64",)):
        share = 3 * host.nbytes / options.cores
        used = step().wait().report.peak_workspace_bytes
        yield Row(
            name, "MB", used / 1e6, "a rank's share of the operands", share / 1e6, at_most=0.25
        )


def _square_on_gpu(pool: tw.Session, options: Options, n: int) -> Iterator[Row]:
    copies: dict[str, list[cuda.DeviceArray]] = {}
    for name, mode, host, step in _cases(pool, options, "GPU", n):
        dtype = host.dtype.name
        if dtype not in copies:
            copies = {dtype: [cuda.DeviceArray(host) for _ in "abc"]}
        timers = {"ours": timed_step(step), "cuBLAS": cuda.gemm(mode, n, dtype, *copies[dtype])}
        seconds = interleave(timers, options.repeats)
        ours, theirs = (_flops(dtype, n, n, n) / 1e12 / seconds[who] for who in timers)
        goal = _GPU_GOALS.get((dtype, n), 0.95)
        note = step().wait().report.precision
        yield Row(name, "TFLOP/s", ours, cuda.blas_name(), theirs, at_least=goal, note=note)


def _latency(options: Options) -> Iterator[Row]:
    if options.wants(name := "Latency of an 8×8 inline multiply in one Run call"):
        with service_over_tcp(1 if options.device == "cuda" else 2, options.device) as address:
            lines = run_program("wire", "latency", address, 100 if options.quick else 2000)
        ours, empty, number, step = (line["median_seconds"] * 1e6 for line in lines)
        yield Row(name, "µs", ours, "an empty round trip", empty, at_most=4)
        yield Row(
            "Latency of one step and its number, C++", "µs", number, "an empty round trip", empty
        )
        yield Row(
            "Latency of a tiny step in a chain, C++", "µs", step, "an empty round trip", empty
        )
