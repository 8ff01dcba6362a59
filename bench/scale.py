"""Planned traffic beside its lower bound, and predicted and measured times on 1 to 16 ranks."""

import functools
import math
from collections.abc import Iterator

import numpy as np

import tilewise as tw
from harness import Options, Point, Row, interleave, timed

_SHAPES = {
    "square": (65536, 65536, 65536),
    "tall": (1 << 22, 8192, 8192),
    "wide": (8192, 1 << 22, 8192),
}


def run(options: Options) -> Iterator[Row]:
    yield from _traffic(options)
    for ranks in (1, 2, 4, 8, 16):
        if ranks <= options.cores:
            yield from _times(options, ranks)


def _traffic(options: Options) -> Iterator[Row]:
    """Each rank has four times its share of the three matrices."""
    with tw.local(ranks=1, device="cpu", threads=1) as pool:
        for shape, (m, n, k) in _SHAPES.items():
            a, b = np.broadcast_to(0.0, (m, k)), np.broadcast_to(0.0, (k, n))
            for ranks in (16, 64, 256, 1024, 4096):
                if not options.wants(name := f"Planned traffic, {shape}, {ranks} ranks"):
                    continue
                memory = 4 * (m * k + k * n + m * n) // ranks
                model = tw.PoolModel(ranks=ranks, memory_limit_bytes=8 * memory)
                plan = pool.plan_on(model, pool.multiply, a, b)
                share = m * n * k / ranks
                bound = max(2 * share / math.sqrt(memory), 3 * share ** (2 / 3))
                note = f"{plan.algorithm}, {plan.grid_rows}×{plan.grid_cols}×{plan.grid_layers}"
                received = plan.received_bytes_per_rank / 8e6
                point = Point("traffic", shape, ranks)
                yield Row(
                    name,
                    "M elements",
                    received,
                    "lower bound",
                    bound / 1e6,
                    at_most=2,
                    note=note,
                    point=point,
                )


def _times(options: Options, ranks: int) -> Iterator[Row]:
    n = 1024 if options.quick else 8192
    cores = f"{ranks} {'core' if ranks == 1 else 'cores'}"
    scaling, prediction = f"Strong scaling n={n}, {cores}", f"Predicted time n={n}, {cores}"
    if not options.wants(scaling) and not options.wants(prediction):
        return
    with tw.local(ranks=ranks, device="cpu", threads=1) as pool:
        a, b = (pool.random((n, n), seed=seed) for seed in (1, 2))
        # Every rank computes all of a replicated product, so this is one local multiply on each.
        own = pool.random((n // 2, n // 2), seed=3, layout="replicated").wait()
        local = functools.partial(pool.multiply, own, own, layout="replicated")
        timers = {"ours": timed(lambda: (a @ b).wait()), "local": timed(lambda: local().wait())}
        seconds = interleave(timers, min(options.repeats, max(1, ranks // 2)))
        predicted = pool.plan(pool.multiply, a, b).predicted_seconds
    ours, theirs = 2e-9 * n**3 / seconds["ours"], ranks * 2e-9 * (n // 2) ** 3 / seconds["local"]
    point = Point("scaling", "product", ranks)
    yield Row(scaling, "GFLOP/s", ours, "independent multiplies", theirs, at_least=0.9, point=point)
    yield Row(prediction, "s", predicted, "measured", seconds["ours"], at_least=0.75, at_most=1.25)
