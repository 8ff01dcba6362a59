"""One `RunBatches` call through gRPC."""

import queue
import threading
from collections.abc import Iterator
from typing import Any

import grpc

from tilewise import errors
from tilewise._transport import fork
from tilewise._transport.connection import Connection
from tilewise._transport.shield import shielded


class BatchStream:
    """Sends a request's bytes and receives its answer's, in turn. For one thread at a time.

    That thread only uses queues, so Ctrl-C never meets gRPC's code. After any exception the stream
    is good only for `close`.
    """

    def __init__(self, connection: Connection) -> None:
        fork.keep_in_children(self)
        self._connection = connection
        self._requests: queue.SimpleQueue[tuple[bytes, bool] | None] = queue.SimpleQueue()
        self._written: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[bytes | errors.Error] = queue.SimpleQueue()
        try:
            self._call = shielded(self._start)
        except BaseException:
            self._requests.put(None)  # The call may start all the same, and then ends at once.
            raise

    def send(self, request: bytes, ahead: bool) -> None:
        """`ahead` says that the caller goes on working, and will ask for the answer later."""
        self._requests.put((request, ahead))
        if ahead:  # gRPC's threads need the GIL, and a busy thread keeps it for milliseconds.
            self._written.get()

    def receive(self) -> bytes:
        answer = self._answers.get()
        if isinstance(answer, bytes):
            return answer
        raise type(answer)(*answer.args)

    def close(self) -> None:
        """Not for the main thread: see `shielded`."""
        self._call.cancel()

    def _start(self) -> Any:
        call = self._connection.start_batches(self._messages(), self._deliver)
        threading.Thread(target=self._read, args=(call,), name="tilewise-read", daemon=True).start()
        return call

    def _messages(self) -> Iterator[bytes]:
        for request, ahead in iter(self._requests.get, None):
            yield request
            if ahead:
                self._written.put(None)

    def _deliver(self, answer: bytes) -> bool:
        """As gRPC's deserializer, it gets each answer one thread earlier than the reader would."""
        self._answers.put(answer)
        return True

    def _read(self, call: Any) -> None:
        ending: errors.Error = errors.UnavailableError(
            f"the service at {self._connection.address} ended the stream"
        )
        try:
            for _ in call:
                pass
        except grpc.RpcError as error:
            ending = self._connection.translate(error)
        finally:
            self._answers.put(ending)
            self._requests.put(None)
            self._written.put(None)
