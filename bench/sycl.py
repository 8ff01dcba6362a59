"""A product on SYCL's best device, as the client sees it, beside a bare call of oneMKL there."""

from collections.abc import Iterator

import tilewise as tw
from harness import Options, Row, rate_row, run_program, timed_step
from inputs import random_matrix


def run(options: Options) -> Iterator[Row]:
    n = 512 if options.quick else 4096
    if not options.wants(name := f"SYCL float64 NN n={n}"):
        return
    with tw.local(ranks=1, device="sycl") as pool:
        a, b = (pool.upload(random_matrix(n, n)) for _ in "ab")
        peers = {"oneMKL": lambda: float(run_program("onemkl-peer", n)[0]["seconds"])}
        yield rate_row(options, name, 2.0 * n**3, timed_step(lambda: a @ b), peers, target=0.9)
