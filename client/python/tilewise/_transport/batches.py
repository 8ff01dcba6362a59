"""Exchanges requests for answers over a stream that is opened again when it breaks."""

import functools
import time

from tilewise import errors
from tilewise._transport.batch_stream import BatchStream
from tilewise._transport.connection import Connection, Patience
from tilewise._transport.local_batch_stream import LocalBatchStream
from tilewise._transport.shield import shielded
from tilewise._transport.status import error_for
from tilewise.v1.batch_pb2 import RunBatchesResponse

# An exception came in the middle of a message.
_UNKNOWN = b"unknown"

_Stream = BatchStream | LocalBatchStream


class Batches:
    """Each request must be harmless to repeat. For one thread at a time, but for a last `close`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._stream: _Stream | None = None
        # The request that the stream will answer next.
        self._awaited: bytes | None = None
        self._last_use = 0.0

    def send_ahead(self, request: bytes) -> None:
        """Leaves a broken connection for `receive` to deal with."""
        try:
            self._send(request, ahead=True)
        except errors.UnavailableError:
            self.close()

    def receive(self, request: bytes, patient: bool) -> RunBatchesResponse:
        """Sends the request if it is not on its way, and if `patient`, again after a break."""
        patience = None
        while True:
            try:
                return self._receive(request)
            except errors.UnavailableError as error:
                if not patient:
                    raise
                patience = patience or Patience(self._connection)
                patience.pause_or_raise(error)

    def close_if_idle_for(self, seconds: float) -> None:
        if self._awaited is None and time.monotonic() - self._last_use >= seconds:
            self.close()

    def close(self) -> None:
        closing = [] if (stream := self._stream) is None else [stream]
        self._stream = self._awaited = stream = None
        if closing:  # It is freed on that thread too, since its finalizers would swallow a Ctrl-C.
            shielded(lambda: closing.pop().close())

    def _open(self) -> _Stream:
        self._connection.check_open()
        local = functools.partial(LocalBatchStream, ranks_use_cpu=self._connection.ranks_use_cpu)
        return self._connection.channels.connect(local) or BatchStream(self._connection)

    def _send(self, request: bytes, ahead: bool) -> _Stream:
        if self._awaited is not None:
            self.close()
        stream = self._stream = self._stream or self._open()
        self._awaited = _UNKNOWN
        stream.send(request, ahead)
        self._awaited = request
        return stream

    def _receive(self, request: bytes) -> RunBatchesResponse:
        stream = self._stream if self._awaited is request else None
        stream = stream or self._send(request, ahead=False)
        self._awaited = _UNKNOWN
        answer = RunBatchesResponse.FromString(stream.receive())
        self._awaited = None
        self._last_use = time.monotonic()
        if answer.HasField("error"):
            error = error_for(answer.error.code, answer.error.message, answer.error.cause)
            if isinstance(error, errors.UnavailableError):
                raise error
        return answer
