"""A session's recorded operations, and when they are sent."""

import contextvars
import os
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager

from tilewise import errors
from tilewise._graph import pieces
from tilewise._graph.operations import Operation, Result
from tilewise._graph.sender import Sender
from tilewise._graph.timer import Timer
from tilewise._transport import fork
from tilewise._transport.client import Client
from tilewise._transport.download import raise_if_failed
from tilewise._transport.options import Precision
from tilewise._transport.status import error_for
from tilewise.v1.batch_pb2 import RunBatchesResponse
from tilewise.v1.job_pb2 import StepPlan

# The pool is idle while the first batch after a wait is recorded, and the program while the last
# one runs. So batches start short and grow slowly.
_FIRST_BATCH_OPERATIONS = 40
_BATCH_GROWTH = 8
_MAX_BATCH_OPERATIONS = 256
# Timeouts, progress and the limit on a session's queue count jobs, so a job should stay short.
_MAX_BATCH_SECONDS = 0.25
# This leaves room within a message of 4 MiB.
_MAX_BATCH_BYTES = 3 << 20
_RETRY_SECONDS = 1.0
# A stream that has been idle so long is closed, since the service limits their number.
_REST_SECONDS = 10.0

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep

# While a plan is being made: the operations, which then never run.
sketch = contextvars.ContextVar[list[Operation] | None]("sketch", default=None)


class Graph:
    """What a session and its handles share. Thread-safe.

    Recorded operations are sent as one batch when a value is needed, when there are many, or when
    the program has recorded nothing for a few milliseconds.
    """

    def __init__(self, client: Client) -> None:
        self.client = client
        self.precision = "auto"
        # The service's plan for each kind of step that it has checked.
        self.plans: dict[object, StepPlan] = {}
        self._connection = client.connection
        self._timer = Timer(self._tick)
        self._sender = Sender(client, self._timer.wake)
        self.claims = self._sender.claims
        self._pending = self._sender.pending
        self._lock = threading.Lock()  # Guards the sender, but for appending to `pending`.
        self._lock_holder = 0
        self._lock_for_writes = threading.RLock()
        self._limit = _FIRST_BATCH_OPERATIONS
        self._seconds = 0.0
        self._bytes = 0
        self._recording = False

    @property
    def precision(self) -> Precision:
        return self._precision

    @precision.setter
    def precision(self, precision: Precision) -> None:
        self.precision_piece = pieces.precision(precision)
        self._precision = precision

    def record(self, operation: Operation, seconds: float = 0, size: int = 0) -> None:
        """`seconds` is its time on the pool, and `size` its bytes in a request, if they matter."""
        if self._connection.closed or fork.in_child:
            self._connection.check_open()
        try:
            frame = sys._getframe(3)  # No operation is recorded from fewer frames of the package.
        except ValueError:  # A thread that was started on one of them has no others.
            frame = sys._getframe()
        while (path := frame.f_code.co_filename).startswith(_PACKAGE) and frame.f_back:
            frame = frame.f_back
        operation.origin = path, frame.f_lineno
        if (sketched := sketch.get()) is not None:
            operation.error = errors.InvalidArgumentError("what is only planned has no value")
            sketched.append(operation)
            return
        if len(self._pending) >= self._limit or (seconds and self._seconds > _MAX_BATCH_SECONDS):
            self._limit = min(self._limit + _BATCH_GROWTH, _MAX_BATCH_OPERATIONS)
            self._locked(self._send_ahead)
        self._seconds += seconds
        if size:
            self._locked(self._append_large, operation, size)
        else:
            self._pending.append(operation)
        self._recording = True
        if self._timer.asleep:
            self._timer.asleep = False
            self._timer.wake(None)

    def lock_for_writes(self) -> AbstractContextManager[object]:
        """A write to a handle reads one matrix and records the next. It holds this meanwhile."""
        if fork.in_child:  # It may have inherited the lock held.
            self._connection.check_open()
        return self._lock_for_writes

    def flush(self) -> None:
        """Returns once the service has queued or refused all operations, and has all releases."""
        self._locked(self._exchange)

    def submit(self, result: Result) -> None:
        """Sends a recorded operation now, and raises the service's refusal."""
        if sketch.get() is None:
            self.flush()
            result.check()

    def wait(self, result: Result) -> None:
        """Returns once the result is computed, or raises its error. Ctrl-C cancels it."""
        try:
            if not result.ready and result.error is None:
                self.flush()
                self._await_step(result)
        except KeyboardInterrupt:
            self._cancel(result)
            raise
        result.check()

    def fetch(self, result: Result) -> bytes:
        """Waits like `wait`, and returns the elements of a small result, row after row."""
        try:
            while True:
                result.check()
                answer = self._locked(self._exchange, result)
                result.check()
                if answer.HasField("fetched"):
                    self._note_wait(result)
                    return answer.fetched
                for error in answer.error, answer.fetch_error:
                    if error.code:
                        raise error_for(error.code, error.message, error.cause)
                # A long wait shows its progress, and leaves the stream to other threads.
                self._await_step(result)
        except KeyboardInterrupt:
            self._cancel(result)
            raise

    def close(self) -> None:
        self.client.lease.close()
        self._timer.wake(None)

    def _locked[*Arguments, T](self, task: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        self._connection.check_open()  # A forked child may inherit the lock held.
        thread = threading.get_ident()
        if self._lock_holder == thread:
            raise errors.PreconditionError(
                "a signal handler or a finalizer has interrupted a call on this session, and "
                "cannot make another; set a flag there, and act on it afterwards"
            )
        try:
            with self._lock:
                try:
                    self._lock_holder = thread
                    return task(*arguments)
                finally:
                    self._lock_holder = 0
        except KeyboardInterrupt:
            self._drop_unwanted()
            raise

    def _send_ahead(self) -> None:
        self._sender.send_ahead()
        self._seconds, self._bytes = 0.0, 0

    def _exchange(self, fetch: Result | None = None, patient: bool = True) -> RunBatchesResponse:
        answer = self._sender.exchange(fetch, patient)
        self._seconds, self._bytes = 0.0, 0
        return answer

    def _append_large(self, operation: Operation, size: int) -> None:
        if self._bytes + size > _MAX_BATCH_BYTES:
            self._send_ahead()
        self._bytes += size
        self._pending.append(operation)

    def _await_step(self, result: Result) -> None:
        if result.error is not None:
            return
        if (step := self.client.jobs.wait(result.job_id, result.position)) is not None:
            result.report = step.report
        elif result.is_matrix:
            raise_if_failed(self._connection, result.id)
        result.ready = True
        self._note_wait(result)

    def _note_wait(self, result: Result) -> None:
        self._limit = _FIRST_BATCH_OPERATIONS
        self._sender.stop_dropping_after(result.job_id)

    def _cancel(self, result: Result) -> None:
        """Lets go of a result that is not computed yet. Its batch may hold work that is wanted."""
        if not result.is_matrix:
            self.client.jobs.cancel(result.job_id)
        elif not result.id or self.client.jobs.is_pending(result.id):
            for each in result.siblings or [result]:
                each.error = each.error or errors.CancelledError("Ctrl-C cancelled the step")
                self.claims.end(each.id)
        self._drop_unwanted()

    def _drop_unwanted(self) -> None:
        self._sender.start_dropping()
        self._timer.wake(None)

    def _tick(self) -> float | None:
        """Sends what the program has left behind. Returns when to look again."""
        if self._connection.closed:
            return None
        if self._recording or self._lock.locked():
            self._recording = False
            return 0
        try:
            self._locked(self._exchange, None, False)
            self._locked(self.client.batches.close_if_idle_for, _REST_SECONDS)
        except errors.Error:  # The program's own next call meets the same error.
            return _RETRY_SECONDS
        return 0 if self.claims.ended else _REST_SECONDS
