"""A session's graph of steps, and the stored matrices that they make."""

from __future__ import annotations

import weakref
from collections.abc import Sequence

from tilewise._graph.view import View
from tilewise._transport.client import Client
from tilewise._transport.download import raise_if_failed
from tilewise._transport.elements import DTYPES
from tilewise._transport.options import Precision
from tilewise._transport.shield import shielded
from tilewise.v1 import matrix_pb2
from tilewise.v1.job_pb2 import Step, StepReport


class Graph:
    """What a session and its handles share. Thread-safe.

    Every step enters through `add`, and whoever needs a value calls `StoredMatrix.wait`. So only
    these two decide when steps are sent, and how they are grouped into jobs.
    """

    def __init__(self, client: Client) -> None:
        self.client = client
        self.precision: Precision = "auto"

    def add(self, steps: Sequence[Step], ndims: Sequence[int]) -> list[StoredMatrix]:
        """Queues the steps as one job. Returns the last step's outputs, or waits if it has none.

        `ndims` has the dimensions of each output.
        """

        def queue_job() -> tuple[int, list[StoredMatrix]]:
            job = self.client.jobs.submit(steps)
            return job.id, [
                StoredMatrix(self, output, ndim=ndim, job_id=job.id)
                for output, ndim in zip(job.steps[-1].outputs, ndims, strict=True)
            ]

        # In one piece, so that the outputs have owners to free them even after Ctrl-C.
        job_id, outputs = shielded(queue_job)
        if not outputs:
            self.client.jobs.wait(job_id)
        return outputs


class StoredMatrix:
    """The session's claim on a matrix that it made or found. The claim ends with this object.

    The service frees a matrix that has neither a claim nor a name.
    `job_id` is the job whose last step makes the matrix, until that is known to have succeeded.
    """

    def __init__(
        self,
        graph: Graph,
        matrix: matrix_pb2.Matrix,
        *,
        ndim: int | None = None,
        job_id: int | None = None,
    ) -> None:
        self.graph = graph
        self.connection = graph.client.connection
        self.id = matrix.id
        self.name = matrix.name or None
        self.dtype = DTYPES[matrix.spec.type]
        self.layout = matrix_pb2.Layout.Name(matrix.spec.layout).removeprefix("LAYOUT_").lower()
        if ndim is None:
            ndim = 1 if matrix.vector else 2
        self.whole = View.whole(matrix.spec.rows, matrix.spec.cols, ndim)
        self.job_id = job_id
        self.report: StepReport | None = None
        self.history_slots = matrix.spec.history_slots
        # Ends the claim, the first time that it is called.
        self.release = weakref.finalize(self, graph.client.lease.drop, matrix.hold_id or matrix.id)

    @property
    def label(self) -> str:
        return repr(self.name) if self.name else f"#{self.id}"

    def ref(self) -> matrix_pb2.MatrixRef:
        return matrix_pb2.MatrixRef(id=self.id)

    def wait(self) -> None:
        if (job_id := self.job_id) is None:
            return
        if (job := self.graph.client.jobs.wait(job_id)) is None:
            raise_if_failed(self.connection, self.id)
        else:
            self.report = job.steps[-1].report
        self.job_id = None
