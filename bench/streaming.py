"""Steps on a GPU whose memory is capped at a third of their matrices, beside resident ones."""

import functools
from collections.abc import Callable, Iterator

import tilewise as tw
from harness import Options, Row, interleave, timed_step


def run(options: Options) -> Iterator[Row]:
    n = 1024 if options.quick else 32768
    gpu = options.device == "cuda"
    if not gpu and not options.quick:
        return
    steps = {
        f"Streamed product n={n}": (2 * n**3, _product, 0.85),
        f"Streamed ormqr n={n}, {n // 8} reflectors": (n**3 * 15 / 32, _apply_q, None),
    }
    start = functools.partial(tw.local, 1, device="cuda" if gpu else "cpu")
    with (
        start(memory_limit=8 * n * n, host_memory_limit=48 * n * n) as capped,
        start(memory_limit=40 * n * n, host_memory_limit=n * n) as roomy,
    ):
        for name, (flops, prepare, goal) in steps.items():
            if not options.wants(name):
                continue
            streamed, resident = prepare(capped, n), prepare(roomy, n)
            ours, theirs = (step()[-64:, -64:].numpy() for step in (streamed, resident))
            if not abs(ours - theirs).max() <= 1e-11 * abs(theirs).max():
                raise RuntimeError("the streamed result differs")
            timers = {"streamed": timed_step(streamed), "resident": timed_step(resident)}
            rate, full = (
                flops / 1e12 / took for took in interleave(timers, options.repeats).values()
            )
            yield Row(name, "TFLOP/s", rate, "resident", full, at_least=goal)
            del streamed, resident, timers


def _product(pool: tw.Session, n: int) -> Callable[[], tw.Matrix]:
    a, b = (pool.random((n, n), seed=seed) for seed in (1, 2))
    return functools.partial(pool.multiply, a, b)


def _apply_q(pool: tw.Session, n: int) -> Callable[[], tw.Matrix]:
    return functools.partial(
        pool.qr(pool.random((n, n // 8), seed=1)).apply, pool.random((n, n), seed=2)
    )
