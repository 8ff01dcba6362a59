"""QR, products with Q and least squares in float64, beside ScaLAPACK and cuSOLVER."""

import functools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

import cuda
import scalapack
import tilewise as tw
from harness import Options, Row, Timer, interleave, timed_step
from inputs import random_matrix

MODES = ("LN", "LT", "RN", "RT")


def run(options: Options) -> Iterator[Row]:
    if options.device == "cuda":
        n, tall = (2048, 2**15) if options.quick else (16384, 2**20)
        with tw.local(ranks=1, device="cuda") as pool:
            yield from _on_gpu(pool, options, n, n, 1.3, dict.fromkeys(MODES, 1.25))
            yield from _on_gpu(pool, options, tall, 64, 3, {})
            yield from _on_gpu(pool, options, tall, 256, 3, {"LN": 1.5, "LT": 1.5})
        return
    with tw.local(ranks=options.cores, device="cpu") as pool:
        yield from _square_on_cpu(pool, options, 512 if options.quick else 4096)
        yield from _least_squares(pool, options, 20_000 if options.quick else 400_000, 64)


def solvers(options: Options) -> Iterator[Row]:
    """The rows of `solvers`: tall panels that plain Cholesky QR cannot factor."""
    m, n = 2**15 if options.quick else 2**20, 64
    spectra = {
        "of rank 32": np.repeat([1.0, 0.0], n // 2),
        "with condition number 10¹²": np.logspace(0, -12, n),
    }
    works = {f"GPU QR {m}×{n} {name}": values for name, values in spectra.items()}
    if options.device != "cuda" or not any(map(options.wants, works)):
        return
    with tw.local(ranks=1, device="cuda") as pool:
        for work in filter(options.wants, works):
            mixer = works[work][:, None] * np.linalg.qr(random_matrix(n, n)).Q
            yield _beside_geqrf(pool, options, work, (mixer.T @ random_matrix(m, n).T).T)


def _beside_geqrf(pool: tw.Session, options: Options, work: str, host: NDArray[np.float64]) -> Row:
    a = pool.upload(host)
    timers = timed_step(lambda: pool.qr(a)), cuda.Householder(host).geqrf
    ours, theirs = _rates(options, _qr_flops(*host.shape) / 1e12, *timers)
    note = _method(pool.qr(a, verify=True))
    return Row(work, "TFLOP/s", ours, f"{cuda.solver_name()} geqrf", theirs, 1.0, note=note)


def _qr_flops(m: int, n: int) -> float:
    return 2 * n * n * (m - n / 3)


def _ormqr_flops(m: int, n: int) -> float:
    """For n reflectors of order m, on n vectors."""
    return 2 * n * n * (2 * m - n)


def _apply(factors: tw.QR, c: tw.Matrix, mode: str) -> Timer:
    adjoint = mode[1] == "T"
    return timed_step(lambda: factors.apply(c, "left" if mode[0] == "L" else "right", adjoint))


def _method(factors: tw.QR) -> str:
    return factors.report.algorithm if factors.report else ""


def _rates(options: Options, work: float, ours: Timer, peer: Timer) -> list[float]:
    seconds = interleave({"ours": ours, "peer": peer}, options.repeats)
    return [work / took for took in seconds.values()]


def _correlated(a: NDArray[np.float64]) -> NDArray[np.float64]:
    """Every other column is close to the one before, so that no panel is well conditioned."""
    a[:, 1::2] *= 1e-4
    a[:, 1::2] += a[:, ::2]
    return a


def _on_gpu(
    pool: tw.Session, options: Options, m: int, n: int, target: float, modes: dict[str, float]
) -> Iterator[Row]:
    """`target` is QR's, and `modes` holds those of ormqr."""
    name = f"GPU QR {m}×{n}"
    products = {mode: f"GPU ormqr {mode} {m}×{n}" for mode in modes}
    if not any(map(options.wants, [name, f"{name} correlated", *products.values()])):
        return
    host = random_matrix(m, n)
    a, peer = pool.upload(host), cuda.Householder(host)

    def row(work: str, flops: float, timers: tuple[Timer, Timer], goal: float, note: str) -> Row:
        ours, theirs = _rates(options, flops / 1e12, *timers)
        return Row(work, "TFLOP/s", ours, "cuSOLVER", theirs, at_least=goal, note=note)

    def factor(work: str, matrix: tw.Matrix) -> Row:
        timers = timed_step(lambda: pool.qr(matrix)), peer.geqrf
        return row(work, _qr_flops(m, n), timers, target, _method(pool.qr(matrix)))

    if options.wants(name):
        yield factor(name, a)
    factors, c = pool.qr(a), cuda.DeviceArray(host)
    for mode, work in products.items():
        if options.wants(work):
            timers = _apply(factors, a, mode), peer.ormqr(mode, c, host.shape)
            yield row(work, _ormqr_flops(m, n), timers, modes[mode], "")
    if options.wants(work := f"{name} correlated"):
        yield factor(work, pool.upload(_correlated(host)))


def _square_on_cpu(pool: tw.Session, options: Options, n: int) -> Iterator[Row]:
    a = pool.upload(random_matrix(n, n))
    factors = pool.qr(a).wait()

    @functools.cache
    def best(routine: str, side: str) -> scalapack.Setting:
        return scalapack.tune(options.cores, routine, "float64", f"{side}N", n, n, n)

    def row(work: str, flops: float, timer: Timer, routine: str, mode: str, goal: float) -> Row:
        setting = best(routine, mode[0])
        peer = scalapack.timer(setting, routine, "float64", mode, n, n, n)
        ours, theirs = _rates(options, flops / 1e9, timer, peer)
        return Row(work, "GFLOP/s", ours, "ScaLAPACK", theirs, at_least=goal, note=str(setting))

    if options.wants(work := f"CPU QR {n}×{n}"):
        yield row(work, _qr_flops(n, n), timed_step(lambda: pool.qr(a)), "geqrf", "LN", 1.0)
    for mode in MODES:
        if options.wants(work := f"CPU ormqr {mode} {n}×{n}"):
            yield row(work, _ormqr_flops(n, n), _apply(factors, a, mode), "ormqr", mode, 1.2)


def _least_squares(pool: tw.Session, options: Options, m: int, n: int) -> Iterator[Row]:
    if not options.wants(work := f"CPU least squares {m}×{n}"):
        return
    host = random_matrix(m, n + 1)
    a, b = pool.upload(host[:, :n]), pool.upload(host[:, n:])
    problem = "gels", "float64", "N", m, n, 1
    setting = scalapack.tune(options.cores, *problem)
    timers = timed_step(lambda: pool.lstsq(a, b)), scalapack.timer(setting, *problem)
    ours, theirs = _rates(options, _qr_flops(m, n) / 1e9, *timers)
    yield Row(work, "GFLOP/s", ours, "ScaLAPACK", theirs, at_least=3, note=str(setting))
