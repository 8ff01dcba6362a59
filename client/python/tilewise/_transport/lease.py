"""Keeps a session alive."""

import atexit
import contextlib
import queue
import threading
import time
from collections.abc import Sequence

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
_RETRY_SECONDS = 1.0
# A call that ends this long after its deadline was held up by a suspension of this process.
_LATE_SECONDS = 2.0


class Lease:
    """A session on the service, renewed by a thread of its own.

    That thread also ends the session and then unwinds `cleanup`. So `end` takes no lock and makes
    no call, and a finalizer may use it on any thread, at any moment.
    """

    def __init__(
        self, connection: Connection, length: Duration | None, cleanup: contextlib.ExitStack
    ) -> None:
        session = _open_session(connection, length)
        self.session_id: int = session.id
        self._connection = connection
        self._period: float = session.lease.ToNanoseconds() / 4e9
        # The last job whose request will not be sent again, so the service may forget its id.
        self.settled_job = 0
        # Unlike an Event, a SimpleQueue may be signalled from inside a finalizer.
        self._ending: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._thread = threading.Thread(
            target=self._run, args=(cleanup.pop_all(),), name="tilewise-lease", daemon=True
        )
        self._thread.start()
        atexit.register(self.close)

    def drop_now(self, matrix_id: int) -> None:
        """Frees a matrix that no operation reads, if the service can be reached."""
        self._renew(_HURRIED_SECONDS, [matrix_id])

    def end(self) -> None:
        self._ending.put(None)

    def close(self) -> None:
        """Ends the session, and waits until the cleanup is done.

        In a forked child it does neither, because the thread is the parent's.
        """
        self.end()
        self._thread.join()

    def _run(self, cleanup: contextlib.ExitStack) -> None:
        with cleanup:
            pause = self._period
            while self._sleep(pause):
                pause = self._period if self._renew() else min(self._period, _RETRY_SECONDS)
            settled = [self.settled_job] if self.settled_job else []
            request = CloseSessionRequest(session_id=self.session_id, settled_jobs=settled)
            self._connection.call_briefly("CloseSession", request, _CALL_SECONDS)
        atexit.unregister(self.close)

    def _sleep(self, seconds: float) -> bool:
        """False means that the session is to end."""
        try:
            self._ending.get(timeout=seconds)
        except queue.Empty:
            return True
        return False

    def _renew(self, timeout: float = _CALL_SECONDS, release: Sequence[int] = ()) -> bool:
        request = RenewSessionRequest(session_id=self.session_id, release=release)
        try:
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
