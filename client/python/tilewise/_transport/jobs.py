"""Submits jobs and waits for them."""

import contextlib
import datetime
import uuid
from collections.abc import Sequence

from tilewise import errors
from tilewise._transport.connection import Connection
from tilewise._transport.lease import Lease
from tilewise._transport.options import Seconds, duration
from tilewise._transport.progress import POLL_SECONDS, Progress
from tilewise._transport.status import error_for
from tilewise.v1.job_pb2 import Job, Step
from tilewise.v1.service_pb2 import CancelJobRequest, SubmitRequest, WaitJobRequest

_CANCEL_SECONDS = 2.0


class Jobs:
    """The jobs of one session. Thread-safe."""

    def __init__(self, connection: Connection, lease: Lease) -> None:
        self._connection = connection
        self._lease = lease
        self.timeout: Seconds | None = None
        self.scratch = False

    def submit(self, steps: Sequence[Step]) -> Job:
        """Returns once the service has validated and queued the job.

        The service holds the call back while the session's queue is full.
        """
        with self._lease.releasing() as dropped, self._lease.settling() as settled:
            request = SubmitRequest(
                steps=steps,
                session_id=self._lease.session_id,
                request_id=uuid.uuid4().hex,
                release=dropped,
                settled_jobs=settled,
                scratch=self.scratch,
                timeout=duration("job_timeout", self.timeout),
            )
            job: Job = self._connection.call_patiently("Submit", request)
        self._lease.settle(job.id)
        return job

    def wait(self, job_id: int) -> Job | None:
        """The job once it has succeeded, or None if the service no longer remembers it.

        Raises the job's error. Ctrl-C cancels the job.
        """
        try:
            job = self._watch(job_id)
        except KeyboardInterrupt:
            request = CancelJobRequest(job_id=job_id)
            self._connection.call_briefly("CancelJob", request, _CANCEL_SECONDS)
            raise
        if job is not None and job.HasField("error"):
            raise error_for(job.error.code, job.error.message)
        return job

    def _watch(self, job_id: int) -> Job | None:
        request = WaitJobRequest(job_id=job_id, timeout=datetime.timedelta(seconds=POLL_SECONDS))
        with Progress(f"job {job_id}") as progress, contextlib.suppress(errors.NotFoundError):
            while True:
                job: Job = self._connection.call_patiently("WaitJob", request)
                if job.done:
                    return job
                progress.show(job.progress)
        return None
