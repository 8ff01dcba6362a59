"""Selecting, replacing and sorting, beside the memory's bandwidth and NumPy or CuPy."""

import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import arrays
import tilewise as tw
from harness import Options, Row, Timer, interleave, run_program, timed, timed_step


def run(options: Options) -> Iterator[Row]:
    gpu = options.device == "cuda"
    with tw.local(ranks=1, device="cuda" if gpu else "cpu") as pool:
        for rows in _selections, _assignments, _orderings:
            yield from rows(pool, options, "GPU" if gpu else "CPU")


def _shape(options: Options) -> tuple[int, int]:
    if options.quick:
        return 20_000, 50
    return (1_000_000, 1000) if options.device == "cuda" else (200_000, 500)


def _selections(pool: tw.Session, options: Options, place: str) -> Iterator[Row]:
    m, n = shape = _shape(options)
    rng = np.random.default_rng(0)
    lists = {
        "9 rows in 10, in order": np.flatnonzero(rng.random(m) < 0.9),
        "1 row in 2, in order": np.flatnonzero(rng.random(m) < 0.5),
        "all rows, shuffled": rng.permutation(m),
    }
    size = min(8 * m * n, 1 << 31)
    for name, indices in lists.items():
        if not options.wants(work := f"{place} select {name}, float64 {shape}"):
            continue
        copy, _ = arrays.memory_peers(options, size)
        a = pool.random(shape, seed=1)
        rows = a.__array_namespace__().asarray(indices)
        seconds = interleave(
            {"ours": _step(lambda a, i: a[i], a, rows), "peer": copy}, options.repeats
        )
        # Columns are stored whole, so these selections touch nearly every cache line of `a`.
        rate = 8 * n * (m + len(indices)) / 1e9 / seconds["ours"]
        theirs = 2 * size / 1e9 / seconds["peer"]
        note = f"{seconds['ours'] * 1e3:.1f} ms"
        yield Row(work, "GB/s", rate, "copy", theirs, at_least=0.8, note=note)


def _assignments(pool: tw.Session, options: Options, place: str) -> Iterator[Row]:
    n = 1000 if options.quick else 16384 if options.device == "cuda" else 6000
    for name, key in {"a[k] = v": np.s_[5], "a[k+1:, k:] = b": np.s_[6:, 5:]}.items():
        if not options.wants(work := f"{place} {name}, float64 {n}²"):
            continue
        a = pool.random((n, n), seed=1)
        values = pool.random(a[key].shape, seed=2)

        def assign(a: Any, values: Any, key: Any = key) -> Any:
            a[key] = values
            return a

        other = pool.random((n, n), seed=3)
        timers = {"ours": _step(assign, a, values), "peer": _step(_copied, other)}
        seconds = interleave(timers, options.repeats)
        # The margin is for the noise between two equal copies.
        yield Row(work, "ms", seconds["ours"] * 1e3, "a copy", seconds["peer"] * 1e3, at_most=1.1)


def _copied(a: tw.Matrix) -> tw.Matrix:
    return a.copy()


def _orderings(pool: tw.Session, options: Options, place: str) -> Iterator[Row]:
    gpu = options.device == "cuda"
    n = 10**5 if options.quick else 10**8 if gpu else 10**7
    cases = [
        ("sort", "float64"),
        ("sort", "float32"),
        ("argsort", "float64"),
        ("cumsum", "float64"),
    ]
    works = {f"{place} {name}, {n:,} {dtype}": (name, dtype) for name, dtype in cases}
    works = {work: case for work, case in works.items() if options.wants(work)}
    cupy = _cupy_seconds(works.values(), n, options.repeats) if gpu and works else []
    for k, (work, (name, dtype)) in enumerate(works.items()):
        function = getattr(np, name)
        timers = {"ours": _step(function, pool.random(n, seed=1, dtype=dtype))}
        if not gpu:
            x = np.random.default_rng(1).standard_normal(n).astype(dtype)
            timers["peer"] = timed(functools.partial(function, x))
        seconds = interleave(timers, options.repeats) | ({"peer": cupy[k]} if gpu else {})
        rate, theirs = (n / 1e6 / seconds[who] for who in ("ours", "peer"))
        target = 0.8 if gpu and name == "sort" else None
        note = f"{seconds['ours'] * 1e3:.1f} ms"
        peer = "CuPy" if gpu else "NumPy"
        yield Row(work, "million/s", rate, peer, theirs, at_least=target, note=note)


def _step(function: Callable[..., Any], *operands: Any) -> Timer:
    return timed_step(lambda: function(*operands))


def _cupy_seconds(cases: Iterable[tuple[str, str]], n: int, repeats: int) -> list[float]:
    script = Path(__file__).parent / "peers" / "cupy_orderings.py"
    words = (f"{name}:{dtype}" for name, dtype in cases)
    return [line["seconds"] for line in run_program(sys.executable, script, n, repeats, *words)]
