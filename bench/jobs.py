"""The service's CPU time and memory for 100,000 small jobs, beside ten times those of 10,000."""

import tempfile
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import psutil

import tilewise as tw
from harness import Options, Row
from service import service_over_tcp


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run(options: Options) -> Iterator[Row]:
    few = 200 if options.quick else 10_000
    for durable in (False, True):
        work = f"{10 * few:,} jobs, {'with' if durable else 'without'} a state directory"
        if not options.wants(work):
            continue
        # The small run is made twice, because a machine's speed drifts.
        before, many, after = (_cost_of(count, durable) for count in (few, 10 * few, few))
        scaled = Cost(*(5 * (first + last) for first, last in zip(before, after, strict=True)))
        peer = f"ten times {few:,}"
        yield Row(f"CPU time of {work}", "s", many.seconds, peer, scaled.seconds, at_most=1)
        yield Row(f"Memory of {work}", "MB", many.megabytes, peer, scaled.megabytes, at_most=1)


def _cost_of(count: int, durable: bool) -> Cost:
    """The jobs run one at a time, and each leaves a named matrix."""
    with (
        tempfile.TemporaryDirectory() as state,
        service_over_tcp(1, "cpu", "--threads=1", *[f"--state-dir={state}"] * durable) as address,
        tw.connect(address) as session,
    ):
        a = session.upload(np.eye(2)).wait()
        start = _usage()
        for i in range(count):
            (a @ a).persist(f"m{i}")
        end = _usage()
        if len(session.matrices()) != count:
            raise RuntimeError("a matrix is missing")
        return Cost(end.seconds - start.seconds, end.megabytes - start.megabytes)


def _usage() -> Cost:
    """Of the gateway, the launcher and the rank together."""
    service = psutil.Process().children(recursive=True)
    return Cost(
        sum(process.cpu_times().user + process.cpu_times().system for process in service),
        sum(process.memory_info().rss for process in service) / 1e6,
    )
