"""What `verify=True` adds to the time of a float64 step."""

import functools
from collections.abc import Callable, Iterator

import tilewise as tw
from harness import Options, Pending, Row, interleave, timed_step
from inputs import random_matrix


def run(options: Options) -> Iterator[Row]:
    gpu = options.device == "cuda"
    n = 512 if options.quick else 8192
    # The other rows have no target, so on a CPU they are kept short.
    small = n if gpu else n // 4
    sizes = {"multiply": n, "QR": small, "Cholesky": small, "solve": small}
    works = {
        name: f"{'GPU' if gpu else 'CPU'} verified {name} {size}×{size}"
        for name, size in sizes.items()
    }
    if not any(map(options.wants, works.values())):
        return
    with tw.local(ranks=1 if gpu else options.cores, device="cuda" if gpu else "cpu") as pool:
        a = pool.upload(random_matrix(n, n))
        part = a[:small, :small]
        steps: dict[str, Callable[[], Callable[..., Pending]]] = {
            "multiply": lambda: functools.partial(pool.multiply, a, a),
            "QR": lambda: functools.partial(pool.qr, part),
            "Cholesky": lambda: functools.partial(pool.cholesky, a[:, :small].T @ a[:, :small]),
            "solve": lambda: functools.partial(pool.solve, part, part[:, 0]),
        }
        for name, work in works.items():
            if not options.wants(work):
                continue
            step = steps[name]()
            timers = {
                "verified": timed_step(functools.partial(step, verify=True)),
                "plain": timed_step(step),
            }
            ours, plain = (1e3 * took for took in interleave(timers, options.repeats).values())
            goal = 1.1 if name == "multiply" else None
            yield Row(work, "ms", ours, "unverified", plain, at_most=goal)
