"""The stream of batches on the local socket, which needs no other thread."""

import os

from tilewise._transport.local_connection import LocalConnection

# A core that has slept is slow to start again. So where the ranks leave cores free, a short wait
# polls, as a wait for a GPU does.
_POLL_SECONDS = 0.003
_MIN_CORES_TO_POLL = 8


class LocalBatchStream:
    """As `BatchStream`, for a service on this host."""

    def __init__(self, connection: LocalConnection, ranks_use_cpu: bool) -> None:
        self._connection = connection
        self._polls = not ranks_use_cpu and len(os.sched_getaffinity(0)) >= _MIN_CORES_TO_POLL
        connection.send(connection.call(run_batches=True).SerializeToString())
        connection.receive()

    def send(self, request: bytes, ahead: bool) -> None:
        self._connection.send(request)

    def receive(self) -> bytes:
        if self._polls:
            self._connection.poll(_POLL_SECONDS)
        return self._connection.receive()

    def close(self) -> None:
        self._connection.cancel()
        self._connection.close()
