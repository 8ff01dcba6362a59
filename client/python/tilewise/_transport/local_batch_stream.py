"""The stream of batches on the local socket, which needs no other thread."""

from tilewise._transport.local_connection import LocalConnection


class LocalBatchStream:
    """As `BatchStream`, for a service on this host."""

    def __init__(self, connection: LocalConnection) -> None:
        self._connection = connection
        connection.send(connection.call(run_batches=True).SerializeToString())
        connection.receive()

    def send(self, request: bytes, ahead: bool) -> None:
        self._connection.send(request)

    def receive(self) -> bytes:
        return self._connection.receive()

    def close(self) -> None:
        self._connection.cancel()
        self._connection.close()
