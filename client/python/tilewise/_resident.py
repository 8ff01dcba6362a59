"""A matrix on the pool, shared by all the handles that view it."""

import weakref

import grpc

from tilewise._client import Client
from tilewise._elements import DTYPES
from tilewise._shield import shielded
from tilewise._view import View
from tilewise.v1 import matrix_pb2
from tilewise.v1.job_pb2 import StepReport
from tilewise.v1.service_pb2 import DownloadTilesRequest


class Resident:
    """The session's claim on a matrix that it made or found. The claim ends with this object.

    The service frees a matrix that has neither a claim nor a name.
    `job_id` is the job whose last step makes the matrix, until that is known to have succeeded.
    """

    def __init__(
        self,
        client: Client,
        matrix: matrix_pb2.Matrix,
        *,
        ndim: int | None = None,
        job_id: int | None = None,
    ) -> None:
        self.client = client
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
        self.release = weakref.finalize(self, client.lease.drop, matrix.hold_id or matrix.id)

    def ref(self) -> matrix_pb2.MatrixRef:
        return matrix_pb2.MatrixRef(id=self.id)

    def wait(self) -> None:
        if (job_id := self.job_id) is None:
            return
        if (job := self.client.jobs.wait(job_id)) is None:
            self._raise_if_failed()
        else:
            self.report = job.steps[-1].report
        self.job_id = None

    def _raise_if_failed(self) -> None:
        """A matrix keeps its job's error for longer than the service remembers the job."""
        nothing = DownloadTilesRequest(matrix=self.ref(), window=matrix_pb2.Rect())
        try:
            shielded(lambda: list(self.client.connection.start_download(0, nothing)))
        except grpc.RpcError as error:
            raise self.client.connection.translate(error) from None
