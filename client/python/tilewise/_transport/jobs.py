"""Describes a session's jobs, and waits for their steps."""

import contextlib
import datetime
import itertools
import uuid

from tilewise import errors
from tilewise._transport.connection import Connection
from tilewise._transport.lease import Lease
from tilewise._transport.options import Seconds, duration
from tilewise._transport.progress import POLL_SECONDS, Progress
from tilewise._transport.status import error_for
from tilewise.v1.job_pb2 import Job, StepStatus
from tilewise.v1.matrix_pb2 import MATRIX_STATE_PENDING
from tilewise.v1.service_pb2 import (
    CancelJobRequest,
    GetMatrixRequest,
    SubmitRequest,
    WaitJobRequest,
)

_CANCEL_SECONDS = 2.0


class Jobs:
    """The jobs of one session. Thread-safe."""

    def __init__(self, connection: Connection, lease: Lease) -> None:
        self._connection = connection
        self._lease = lease
        self._request_ids = map(f"{uuid.uuid4().hex}-{{}}".format, itertools.count())
        self.timeout: Seconds | None = None
        self.scratch = False

    def describe(self, request: SubmitRequest) -> None:
        """Fills in what a new job needs beside its steps."""
        request.request_id = next(self._request_ids)
        request.scratch = self.scratch
        if self._lease.settled_job:
            request.settled_jobs.append(self._lease.settled_job)
        if (timeout := duration("job_timeout", self.timeout)) is not None:
            request.timeout.CopyFrom(timeout)

    def wait(self, job_id: int, position: int) -> StepStatus | None:
        """A step once it has succeeded, or None if the service no longer remembers its job."""
        request = WaitJobRequest(job_id=job_id, timeout=datetime.timedelta(seconds=POLL_SECONDS))
        with Progress(f"job {job_id}") as progress:
            while True:
                try:
                    job: Job = self._connection.call_patiently("WaitJob", request)
                except errors.NotFoundError:
                    return None
                step = job.steps[position] if position < len(job.steps) else StepStatus()
                if step.HasField("report"):
                    return step
                for error in step.error, job.error:
                    if error.code:
                        raise error_for(error.code, error.message, error.cause)
                if job.done:
                    return None
                progress.show(job.progress, job.stage)

    def cancel(self, job_id: int) -> None:
        self._connection.call_briefly("CancelJob", CancelJobRequest(job_id=job_id), _CANCEL_SECONDS)

    def is_pending(self, matrix_id: int) -> bool:
        """False also if the service does not answer soon."""
        request = GetMatrixRequest(matrix={"id": matrix_id})
        with contextlib.suppress(errors.Error):
            matrix = self._connection.call("GetMatrix", request, _CANCEL_SECONDS)
            return bool(matrix.state == MATRIX_STATE_PENDING)
        return False
