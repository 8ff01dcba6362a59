"""L-BFGS beside SciPy and memory bandwidth, its memory, and the cyclic routines' latency."""

import ctypes
import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import LbfgsInvHessProduct

import cuda
import tilewise as tw
from harness import Options, Row, Timer, interleave, run_program, timed, timed_step
from inputs import random_matrix

HISTORY = 16
# More than the history holds, so that the window wraps.
PUSHES = HISTORY + 3

_DEVICE_TO_DEVICE = 3


def run(options: Options) -> Iterator[Row]:
    if options.device == "cuda":
        with tw.local(ranks=1, device="cuda") as pool:
            if options.wants("GPU solve") or options.wants("Memory"):
                yield from _solve(pool, options, 10**6 if options.quick else 10**8)
            if options.wants("GPU cyclic"):
                yield from _cyclic_on_gpu(pool)
    elif options.wants("CPU solve") or options.wants("Memory"):
        with tw.local(ranks=options.cores, device="cpu") as pool:
            yield from _solve(pool, options, 10**6 if options.quick else 10**7)


def _windows(vector: Any, n: int) -> list[Any]:
    """Independent random vectors for the price of one upload."""
    return [vector[first : first + n] for first in range(PUSHES)]


def _solve(pool: tw.Session, options: Options, n: int) -> Iterator[Row]:
    steps = random_matrix(n + PUSHES, 1)[:, 0]
    changes = steps * np.linspace(1, 3, len(steps))
    history = pool.lbfgs(n, HISTORY)
    accepted = map(history.push, *(_windows(pool.upload(host), n) for host in (steps, changes)))
    if not all(accepted):
        raise RuntimeError("a pair was skipped")
    del accepted
    s, y = _windows(steps, n), _windows(changes, n)
    gradient = pool.upload(y[-1])
    # The secant equation: H·y = s for the newest pair.
    np.testing.assert_allclose(history.solve(gradient)[-1000:].numpy(), s[-1][-1000:], atol=1e-9)

    ranks = len(pool.status().ranks)
    report = history.solve(gradient).report
    assert report is not None
    held = ranks * report.peak_memory_bytes / steps.itemsize / n
    yield Row(f"Memory n={n}", "vectors", held, "2m + 4", 2 * HISTORY + 4, at_most=1)

    ours = timed_step(lambda: history.solve(gradient))
    if options.device == "cuda":
        yield _beside_bandwidth(options, ours, s[0])
        return
    peer = LbfgsInvHessProduct(np.array(s[-HISTORY:]), np.array(y[-HISTORY:]))
    seconds = interleave({"ours": ours, "peer": timed(lambda: peer.matvec(y[-1]))}, options.repeats)
    rate, theirs = 1 / seconds["ours"], 1 / seconds["peer"]
    yield Row(f"CPU solve n={n}", "solves/s", rate, "SciPy", theirs, at_least=2)


def _beside_bandwidth(options: Options, ours: Timer, vector: NDArray[Any]) -> Row:
    """The bandwidth is that of a copy or of a dot product, whichever is higher."""
    a, b = cuda.DeviceArray(vector), cuda.DeviceArray(vector)
    size = ctypes.c_size_t(vector.nbytes)
    blas = cuda.handle("cublasCreate_v2")
    dot = ctypes.byref(ctypes.c_double())
    timers = {
        "ours": ours,
        "copy": cuda.timer(lambda: cuda.call("cudaMemcpy", a, b, size, _DEVICE_TO_DEVICE)),
        "dot": cuda.timer(lambda: cuda.call("cublasDdot_v2", blas, len(vector), a, 1, b, 1, dot)),
    }
    seconds = interleave(timers, options.repeats)
    rate = 4 * HISTORY * vector.nbytes / 1e9 / seconds["ours"]
    copy, read = (2 * vector.nbytes / 1e9 / seconds[who] for who in ("copy", "dot"))
    note = f"{seconds['ours'] * 1e3:.1f} ms; copy {copy:.0f}, dot {read:.0f}"
    work = f"GPU solve n={len(vector)}"
    return Row(work, "GB/s", rate, "memory bandwidth", max(copy, read), at_least=0.8, note=note)


def _cyclic_on_gpu(pool: tw.Session) -> Iterator[Row]:
    """From the call until the host sees its end. A whole step also allocates, times and reports."""
    for result in run_program("cyclic-latency", ranks=1):
        name, slots = result["routine"], result["slots"]
        a, x = pool.upload(np.eye(slots) + 0.01), pool.upload(np.ones(slots))
        operands = {"axpby": [x], "dmv": [x, x], "dsv": [x, x]}.get(name, [a, x])
        routine = getattr(pool.cyclic, name)
        reports = [routine(*operands, x, oldest=40, next=40 + slots).report for _ in range(51)]
        step = statistics.median(report.seconds for report in reports)
        note = f"back to back {result['queued'] * 1e6:.1f} µs; as a step {step * 1e6:.0f} µs"
        yield Row(
            f"GPU cyclic {name} m={slots}", "µs", result["seconds"] * 1e6, at_most=15, note=note
        )
