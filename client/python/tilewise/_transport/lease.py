"""Keeps a session alive, and tells the service which matrices have been dropped."""

import atexit
import contextlib
import queue
import threading
import time
from collections.abc import Iterator

from google.protobuf.duration_pb2 import Duration

from tilewise import errors
from tilewise._transport.connection import Connection
from tilewise._transport.process import this_process
from tilewise.v1.service_pb2 import (
    CloseSessionRequest,
    OpenSessionRequest,
    RenewSessionRequest,
    Session,
)

_CALL_SECONDS = 8.0
_HURRIED_SECONDS = 2.0
# How long dropped ids wait for a Submit to carry them.
_FLUSH_DELAY_SECONDS = 0.05
_RETRY_SECONDS = 1.0
# A call that ends this long after its deadline was held up by a suspension of this process.
_LATE_SECONDS = 2.0


class Lease:
    """A session on the service, renewed by a thread of its own.

    That thread also ends the session and then unwinds `cleanup`. So `drop` and `end` take no lock
    and make no call, and a finalizer may use them on any thread, at any moment.
    """

    def __init__(
        self, connection: Connection, length: Duration | None, cleanup: contextlib.ExitStack
    ) -> None:
        session = _open_session(connection, length)
        self.session_id: int = session.id
        self._connection = connection
        self._period: float = session.lease.ToNanoseconds() / 4e9
        self._dropped: set[int] = set()
        self._settled: set[int] = set()
        self._ending = False
        # Unlike an Event, a SimpleQueue may be signalled from inside a finalizer.
        self._wake: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._thread = threading.Thread(
            target=self._run, args=(cleanup.pop_all(),), name="tilewise-lease", daemon=True
        )
        self._thread.start()
        atexit.register(self.close)

    def drop(self, matrix_id: int) -> None:
        """Soon ends a hold, or frees a matrix unless it has a name."""
        if not self._ending:
            self._dropped.add(matrix_id)
            self._wake.put(None)

    def drop_now(self, matrix_id: int) -> None:
        """Like `drop`, but done on return if the service can be reached."""
        self.drop(matrix_id)
        self._renew(_HURRIED_SECONDS)

    def releasing(self) -> contextlib.AbstractContextManager[set[int]]:
        """The dropped ids, for a call to carry."""
        return _carrying(self._dropped)

    def settle(self, job_id: int) -> None:
        """The job's request will not be sent again, so the service may forget its id."""
        self._settled.add(job_id)

    def settling(self) -> contextlib.AbstractContextManager[set[int]]:
        """The settled jobs, for a call to carry."""
        return _carrying(self._settled)

    def flush(self) -> None:
        """Frees the dropped matrices now."""
        with self.releasing() as ids:
            if ids:
                request = RenewSessionRequest(session_id=self.session_id, release=ids)
                self._connection.call_patiently("RenewSession", request)

    def end(self) -> None:
        self._ending = True
        self._wake.put(None)

    def close(self) -> None:
        """Ends the session, and waits until the cleanup is done.

        In a forked child it does neither, because the thread is the parent's.
        """
        self.end()
        self._thread.join()

    def _run(self, cleanup: contextlib.ExitStack) -> None:
        with cleanup:
            due = time.monotonic() + self._period
            while self._sleep(until=due):
                if self._dropped or time.monotonic() >= due:
                    pause = self._period if self._renew() else min(self._period, _RETRY_SECONDS)
                    due = time.monotonic() + pause
            request = CloseSessionRequest(
                session_id=self.session_id, settled_jobs=self._settled.copy()
            )
            self._connection.call_briefly("CloseSession", request, _CALL_SECONDS)
        atexit.unregister(self.close)

    def _sleep(self, until: float) -> bool:
        """Returns soon after a drop, or at `until`. False means that the session is to end."""
        with contextlib.suppress(queue.Empty):
            self._wake.get(timeout=max(until - time.monotonic(), 0))
            if not self._ending:
                time.sleep(_FLUSH_DELAY_SECONDS)
            while True:
                self._wake.get_nowait()
        return not self._ending

    def _renew(self, timeout: float = _CALL_SECONDS) -> bool:
        try:
            with self.releasing() as ids:
                request = RenewSessionRequest(session_id=self.session_id, release=ids)
                self._connection.call("RenewSession", request, timeout)
        except errors.Error:  # The caller's own next call meets the same error.
            return False
        return True


def _open_session(connection: Connection, length: Duration | None) -> Session:
    request = OpenSessionRequest(lease=length, process=this_process())
    while True:
        start = time.monotonic()
        try:
            session: Session = connection.call("OpenSession", request, _CALL_SECONDS)
        except (errors.DeadlineExceededError, errors.UnavailableError) as error:
            if time.monotonic() - start > _CALL_SECONDS + _LATE_SECONDS:
                continue
            if isinstance(error, errors.UnavailableError):
                raise
            raise errors.UnavailableError(
                f"the service at {connection.address} gave no answer in {_CALL_SECONDS:g} seconds"
            ) from None
        return session


@contextlib.contextmanager
def _carrying(waiting: set[int]) -> Iterator[set[int]]:
    """The ids stay in `waiting` until the call that carries them has succeeded."""
    ids = waiting.copy()
    yield ids
    waiting -= ids
