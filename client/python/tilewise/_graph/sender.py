"""Sends a session's operations and releases, one request at a time."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable

from tilewise import errors
from tilewise._graph import pieces
from tilewise._graph.batch import Batch
from tilewise._graph.claims import Claims
from tilewise._graph.operations import Operation, Result
from tilewise._transport.batches import Batches
from tilewise._transport.client import Client
from tilewise.v1.batch_pb2 import RunBatchesRequest, RunBatchesResponse
from tilewise.v1.service_pb2 import SubmitRequest

# For so long a fetch may keep the stream from other threads.
_FETCH_SECONDS = 0.1
_MAX_RELEASES = 50_000

_BATCH = pieces.key(RunBatchesRequest.DESCRIPTOR, "batch")
_STEPS = pieces.key(SubmitRequest.DESCRIPTOR, "steps")
_NO_ANSWER = RunBatchesResponse()


@dataclasses.dataclass(slots=True)
class _Request:
    message: bytes
    batch: Batch
    released: list[int]
    answer: RunBatchesResponse | None = None


class Sender:
    """A batch refers to the outputs of the last by their ids, so it needs that one's answer first.

    The service holds an answer back while the session's queue is full, and so slows a loop that
    runs ahead. After an error or Ctrl-C, the next call takes the same request up again, so nothing
    is lost or run twice. For one thread at a time, but any may add to `pending` or start dropping.
    """

    def __init__(self, client: Client, wake: Callable[[object], None]) -> None:
        self.pending: list[Operation] = []
        self.claims = Claims(wake)
        self._client = client
        self._request: _Request | None = None
        self._last_job = 0
        # After Ctrl-C: the last job before it, and whether a request is due to say so.
        self._dropping_since: int | None = None
        self._drop_due = False

    def send_ahead(self) -> None:
        """Sends all that is pending, and leaves the answer for later."""
        self._receive(patient=True)
        self._prepare(None)
        if self._request is not None:
            self._client.batches.send_ahead(self._request.message)

    def exchange(self, fetch: Result | None, patient: bool) -> RunBatchesResponse:
        """Sends all that is pending, and waits for the answer. It is empty if nothing was."""
        self._receive(patient)
        self._prepare(fetch)
        return self._receive(patient)

    def start_dropping(self) -> None:
        """Each request now drops unwanted steps, since handles go as an exception unwinds."""
        self._dropping_since, self._drop_due = self._last_job, True
        if self._request is not None:  # It may be waiting for room in the queue.
            threading.Thread(target=self._drop_aside, name="tilewise-drop", daemon=True).start()

    def stop_dropping_after(self, job_id: int) -> None:
        """The program has moved on once it has waited for newer work."""
        if self._dropping_since is not None and job_id > self._dropping_since:
            self._dropping_since = None

    def _prepare(self, fetch: Result | None) -> None:
        if not (self.pending or self.claims.ended or self._drop_due or fetch):
            return
        count = len(self.pending)
        batch = Batch(self.pending[:count], _STEPS)
        released = [claim.id for claim in self.claims.ended[:_MAX_RELEASES]]
        ended = len(released)
        request = RunBatchesRequest(
            session_id=self._client.lease.session_id,
            drop_unwanted=self._dropping_since is not None,
        )
        if batch.steps:
            self._client.jobs.describe(request.batch)
        if released:
            request.batch.release.extend(released)
        if fetch is not None and fetch.error is None:
            request.fetch_seconds = _FETCH_SECONDS
            if fetch.id:
                request.fetch_id = fetch.id
            else:
                request.fetch_output.CopyFrom(batch.place_of(fetch))
        message = request.SerializeToString()
        if batch.steps:
            message += pieces.field(_BATCH, batch.steps)
        sent = _Request(message, batch, released)
        # Python takes signals only at calls and loops, so these happen together.
        self._request, self._drop_due = sent, False
        del self.pending[:count], self.claims.ended[:ended]

    def _receive(self, patient: bool) -> RunBatchesResponse:
        if (request := self._request) is None:
            return _NO_ANSWER
        if request.answer is None:
            request.answer = self._client.batches.receive(request.message, patient)
        answer = request.answer
        request.batch.accept(answer, self.claims)
        if answer.job_id:
            self._last_job = self._client.lease.settled_job = answer.job_id
        self.claims.forget(request.released)
        self._request = None
        return answer

    def _drop_aside(self) -> None:
        request = RunBatchesRequest(session_id=self._client.lease.session_id, drop_unwanted=True)
        batches = Batches(self._client.connection)
        with contextlib.closing(batches), contextlib.suppress(errors.Error):
            batches.receive(request.SerializeToString(), patient=False)
