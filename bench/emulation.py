"""Products on the integer tensor cores: their speed, their errors, and `reproducible`."""

import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

import cuda
import tilewise as tw
from harness import Options, Point, Row, interleave, timed_step
from inputs import random_matrix

Reals = NDArray[np.float64]
_SAMPLED_LINES = 32


def run(options: Options) -> Iterator[Row]:
    gpu = options.device == "cuda"
    n = 256 if options.quick else 16384 if gpu else 2048
    with tw.local(ranks=1 if gpu else options.cores, device="cuda" if gpu else "cpu") as pool:
        if gpu:
            for dtype in ("float64", "complex128"):
                yield from _speed(pool, options, dtype, n)
            yield from _errors(pool, options, n)
        yield from _other_modes(pool, options, n)


def _ran(product: tw.Matrix) -> str:
    report = product.report
    assert report is not None
    return ", ".join(filter(None, [report.precision, report.precision_note]))


def _speed(pool: tw.Session, options: Options, dtype: str, largest: int) -> Iterator[Row]:
    names = {
        n: f"Default {dtype} n={n}"
        for n in (largest * sixteenths // 16 for sixteenths in (1, 2, 3, 4, 6, 8, 12, 16))
    }
    if not any(map(options.wants, names.values())):
        return
    copies = [cuda.DeviceArray(host) for host in [random_matrix(largest, largest, dtype)] * 3]
    for n, name in names.items():
        if not options.wants(name):
            continue
        a, b = (pool.random((n, n), seed=seed, dtype=dtype) for seed in (1, 2))
        step = functools.partial(pool.multiply, a, b)
        note = _ran(step())
        timers = {"ours": timed_step(step), "cuBLAS": cuda.gemm("NN", n, dtype, *copies)}
        flops = (8 if dtype == "complex128" else 2) * n**3 / 1e12
        ours, theirs = (flops / took for took in interleave(timers, options.repeats).values())
        point = Point("emulation", dtype, n)
        yield Row(name, "TFLOP/s", ours, cuda.blas_name(), theirs, 0.95, note=note, point=point)


def _other_modes(pool: tw.Session, options: Options, n: int) -> Iterator[Row]:
    modes: list[tuple[str, str, Callable[..., tw.Matrix]]] = [
        ("Reproducible", dtype, functools.partial(pool.multiply, reproducible=True))
        for dtype in ("float64", "complex128")
    ]
    if options.device == "cuda":
        modes.append(("32 bits of", "float64", functools.partial(pool.multiply, precision=32)))
        modes.append(("TF32 for", "float32", functools.partial(pool.multiply, precision="tf32")))
    for mode, dtype, multiply in modes:
        if not options.wants(name := f"{mode} {dtype} n={n}"):
            continue
        a, b = (pool.random((n, n), seed=seed, dtype=dtype) for seed in (1, 2))
        note = _ran(multiply(a, b))
        timers = {
            "ours": timed_step(functools.partial(multiply, a, b)),
            "native": timed_step(functools.partial(pool.multiply, a, b, precision="native")),
        }
        ours, native = (1e3 * took for took in interleave(timers, options.repeats).values())
        yield Row(name, "ms", ours, "our native product", native, note=note)


def _errors(pool: tw.Session, options: Options, n: int) -> Iterator[Row]:
    def normal(seed: int, rows: int = n, cols: int = n) -> tw.Matrix:
        return pool.random((rows, cols), seed=seed)

    def graded(seed: int, rows: int, cols: int, spread: float) -> tw.Matrix:
        return normal(seed) * (spread * normal(seed + 10, rows, cols)).exp()

    def cancelling() -> tuple[tw.Matrix, tw.Matrix]:
        x, y = normal(1, cols=n // 2), normal(2, rows=n // 2)
        nearly = 1e-8 * normal(3, rows=n // 2) - y
        return pool.concatenate([x, x], axis=1), pool.concatenate([y, nearly])

    inputs: dict[str, Callable[[], tuple[tw.Matrix, tw.Matrix]]] = {
        "normal": lambda: (normal(1), normal(2)),
        "graded by lines": lambda: (graded(1, n, 1, 20), graded(2, 1, n, 20)),
        "graded by elements": lambda: (graded(1, n, n, 1), graded(2, n, n, 1)),
        "widely graded by elements": lambda: (graded(1, n, n, 4), graded(2, n, n, 4)),
        "cancelling": cancelling,
    }
    rows, cols = np.random.default_rng(0).choice(n, (2, _SAMPLED_LINES), replace=False).tolist()

    def sampled_rows(matrix: tw.Matrix, lines: list[int]) -> Reals:
        return pool.concatenate([matrix[i : i + 1] for i in lines]).numpy()

    for kind, make in inputs.items():
        if not options.wants(name := f"Error on {kind} input, n={n}"):
            continue
        a, b = make()
        left, right = sampled_rows(a, rows), sampled_rows(b.T, cols)
        with ThreadPoolExecutor() as threads:
            exact = np.array(list(threads.map(functools.partial(_doubled_dots, right), left)))
        products = [a @ b, pool.multiply(a, b, precision="native")]
        ours, native = (
            np.abs(sampled_rows(product, rows)[:, cols] - exact[:, 0] - exact[:, 1])
            / (np.abs(left) @ np.abs(right).T * np.finfo(float).eps)
            for product in products
        )
        note = _ran(products[0])
        yield Row(name, "ε", ours.max(), "native", native.max(), at_most=2, note=note)


def _doubled_dots(lines: Reals, x: Reals) -> Reals:
    """The high and the low parts of lines·x in double-double. The length is a power of two."""

    def halves(values: Reals) -> tuple[Reals, Reals]:
        scaled = values * (2**27 + 1)
        upper = scaled - (scaled - values)
        return upper, values - upper

    (a, b), (c, d) = halves(lines), halves(x)
    high = lines * x
    low = (((a * c - high) + a * d + b * c) + b * d).sum(axis=1)
    while high.shape[1] > 1:
        first, second = np.hsplit(high, 2)
        high = first + second
        taken = high - first
        low += ((first - (high - taken)) + (second - taken)).sum(axis=1)
    return np.array([high[:, 0], low])
