"""Maps, comparisons and reductions, beside the memory's bandwidth."""

import ctypes
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import cuda
import tilewise as tw
from harness import Options, Row, Timer, interleave, timed, timed_step

_DEVICE_TO_DEVICE = 3


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    step: Callable[[tw.Session, Any, Any], Any]
    reads: int = 1  # whole matrices
    cols: int = 0  # square if 0
    dtype: str = "float64"
    b_is_row: bool = False
    target: float | None = 0.8


CASES = [
    Case("combine 2a − b + I", lambda s, a, b: s.combine(a, b, alpha=2, beta=-1, gamma=1), 2),
    Case("combine a + b", lambda s, a, b: a + b, 2, dtype="float32"),
    Case("combine a * b", lambda s, a, b: a * b, 2, dtype="complex128"),
    Case("combine a / 3", lambda s, a, b: a / 3),
    Case("combine a − row", lambda s, a, b: a - b, cols=128, b_is_row=True),
    Case("combine a + bᵀ", lambda s, a, b: a + b.T, 2, target=None),
    Case("map maximum(a, 0)", lambda s, a, b: np.maximum(a, 0)),
    Case("map floor", lambda s, a, b: np.floor(a)),
    Case("map exp", lambda s, a, b: np.exp(a)),
    Case("map tanh", lambda s, a, b: np.tanh(a), dtype="float32"),
    Case("compare a > b", lambda s, a, b: a > b, 2),
    Case("where(a > 0, a, b)", lambda s, a, b: np.where(a > 0, a, b), 2),
    Case("reduce count of a > 0", lambda s, a, b: (a > 0).sum()),
    Case("reduce max", lambda s, a, b: a.max()),
    Case("reduce argmax", lambda s, a, b: a.argmax()),
    Case("reduce argmin of rows", lambda s, a, b: a.argmin(axis=1), cols=128),
    Case("reduce sum", lambda s, a, b: a.sum()),
    Case("reduce sum", lambda s, a, b: a.sum(), dtype="float32"),
    Case("reduce norm", lambda s, a, b: a.norm()),
    Case("reduce max norm", lambda s, a, b: a.norm("max")),
    Case("reduce vdot", lambda s, a, b: s.vdot(a, b), 2),
    Case("reduce columns", lambda s, a, b: a.sum(axis=0)),
    Case("reduce rows", lambda s, a, b: a.sum(axis=1)),
    Case("reduce columns", lambda s, a, b: a.sum(axis=0), cols=4),
    Case("reduce rows", lambda s, a, b: a.sum(axis=1), cols=4),
]


def run(options: Options) -> Iterator[Row]:
    gpu = options.device == "cuda"
    size = 1 << (24 if options.quick else 33 if gpu else 29)  # of one matrix, in bytes
    works = {f"{'GPU' if gpu else 'CPU'} {c.name}, {c.dtype} {_shape(c, size)}": c for c in CASES}
    works = {work: case for work, case in works.items() if options.wants(work)}
    if not works:
        return
    with tw.local(ranks=1 if gpu else options.cores, device="cuda" if gpu else "cpu") as pool:
        peer_size = min(size, 1 << 31)
        copy, dot = memory_peers(options, peer_size)
        for work, case in works.items():
            shape = _shape(case, size)
            a = pool.random(shape, seed=1, dtype=case.dtype)
            b = a.mean(axis=0) if case.b_is_row else None
            if case.reads == 2:
                b = pool.random(shape, seed=2, dtype=case.dtype)
            step = functools.partial(case.step, pool, a, b)
            written = step().wait().nbytes
            # A copy is the peer of work that writes, and a dot product of work that only reads.
            peer, timer = ("copy", copy) if written >= a.nbytes / 8 else ("dot product", dot)
            seconds = interleave({"ours": timed_step(step), "peer": timer}, options.repeats)
            rate = (case.reads * a.nbytes + written) / 1e9 / seconds["ours"]
            theirs = 2 * peer_size / 1e9 / seconds["peer"]
            note = f"{seconds['ours'] * 1e3:.1f} ms"
            yield Row(work, "GB/s", rate, peer, theirs, at_least=case.target, note=note)
            del a, b, step


def _shape(case: Case, size: int) -> tuple[int, int]:
    elements = size // np.dtype(case.dtype).itemsize
    return (elements // case.cols, case.cols) if case.cols else (math.isqrt(elements),) * 2


def memory_peers(options: Options, size: int) -> tuple[Timer, Timer]:
    """A copy and a dot product of arrays of `size` bytes."""
    return _gpu_peers(size) if options.device == "cuda" else _cpu_peers(size, options.cores)


def _gpu_peers(size: int) -> tuple[Timer, Timer]:
    a, b = (cuda.DeviceArray(np.zeros(size // 8)) for _ in range(2))
    blas, dot = cuda.handle("cublasCreate_v2"), ctypes.byref(ctypes.c_double())
    return (
        cuda.timer(lambda: cuda.call("cudaMemcpy", a, b, ctypes.c_size_t(size), _DEVICE_TO_DEVICE)),
        cuda.timer(lambda: cuda.call("cublasDdot_v2", blas, size // 8, a, 1, b, 1, dot)),
    )


def _cpu_peers(size: int, cores: int) -> tuple[Timer, Timer]:
    """NumPy's copy, with a share for each core, and the dot product of its threaded BLAS."""
    a, b = np.ones(size // 8), np.ones(size // 8)
    shares = np.array_split(a, cores), np.array_split(b, cores)

    def copy() -> None:
        with ThreadPoolExecutor(cores) as threads:
            list(threads.map(np.copyto, *shares))

    return timed(copy), timed(lambda: a @ b)
