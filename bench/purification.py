"""The share of a whole algorithm's wall time that its products take, as a Python client runs it."""

import collections
import runpy
import time
from collections.abc import Iterator
from pathlib import Path

import tilewise as tw
from harness import Options, Row
from tilewise.v1.job_pb2 import StepReport
from tilewise.v1.service_pb2 import GetJobRequest, ListJobsRequest

EXAMPLE = Path(__file__).parents[1] / "examples/purification.py"


def _jobs(session: tw.Session) -> set[int]:
    return {job.id for job in session._client.connection.call("ListJobs", ListJobsRequest()).jobs}


def _reports(session: tw.Session, job: int) -> list[StepReport]:
    steps = session._client.connection.call("GetJob", GetJobRequest(job_id=job)).steps
    return [step.report for step in steps]


def run(options: Options) -> Iterator[Row]:
    gpu = options.device == "cuda"
    n = 300 if options.quick else 8192 if gpu else 1536
    work = f"purification complex128 n={n}"
    if not options.wants(work):
        return
    example = runpy.run_path(str(EXAMPLE))
    with tw.local(ranks=1 if gpu else options.cores, device="cuda" if gpu else "cpu") as session:
        h, overlap = example["insulator"](session, n)
        for _ in range(2):  # The first turn warms up.
            earlier = _jobs(session)
            start = time.perf_counter()
            example["density_matrix"](session, h, overlap, n // 2).wait()
            wall = time.perf_counter() - start
        steps = [step for job in _jobs(session) - earlier for step in _reports(session, job)]
    products = [step.compute_seconds for step in steps if step.operation == "multiply"]
    others: collections.Counter[str] = collections.Counter()
    for step in steps:
        others[step.operation] += round(1e6 * step.seconds) * (step.operation != "multiply")
    largest = ", ".join(f"{name} {micros / 1e3:.0f} ms" for name, micros in others.most_common(3))
    note = f"{len(products)} products; then {largest}"
    yield Row(
        work, "s in products", sum(products), "wall time", wall, 0.9 if gpu else None, note=note
    )
