"""The ways in which tiles travel, and the choice of the fastest."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import grpc

from tilewise import errors
from tilewise._transport.connection import Connection, path_of
from tilewise._transport.elements import Array, DType
from tilewise._transport.http2 import BrokenCallError, Http2Connection
from tilewise._transport.tiles import Block, TileEncoder, decode
from tilewise._transport.window import Window
from tilewise.v1.service_pb2 import DownloadTilesRequest

# A smaller transfer would not repay the opening of a channel, or of its own connections.
MIN_SHARED_BYTES = 256 << 10
MIN_SOCKET_BYTES = 16 << 20


class Route(Protocol):
    """Carries one stream of a transfer."""

    def upload(self, matrix_id: int, dtype: DType, blocks: Iterable[Block]) -> None:
        """Returns once the service has every block."""

    def download(
        self, request: DownloadTilesRequest, dtype: DType
    ) -> Iterator[tuple[Window, Array]]:
        """Yields checked tiles, relative to the request's window. Each lasts until the next."""

    def cancel(self) -> None:
        """Ends the stream, from any thread."""


class Routes:
    """Lends routes to the streams of one transfer of `size` bytes. Thread-safe."""

    def __init__(self, connection: Connection, size: int, download: bool = False) -> None:
        self._connection = connection
        self._shared = size >= MIN_SHARED_BYTES
        # `ssl` takes the GIL for each 16 KiB that it reads, which costs more than grpcio's copy.
        self._sockets = size >= MIN_SOCKET_BYTES and not (download and connection.encrypted)

    @contextlib.contextmanager
    def lend(self, stream: int) -> Iterator[Route]:
        connection = self._connection
        connection.check_open()
        if self._shared and (channel := connection.channels.take()):
            try:
                yield channel
            except BaseException:
                channel.close()
                raise
            connection.channels.give_back(channel)
        elif self._sockets and (own := connection.open_http2()):
            try:
                with contextlib.closing(own), connection.cancel_on_close(own.cancel):
                    yield _SocketRoute(own)
            except BrokenCallError:
                self._sockets = False  # If the service has an error to give, grpcio will read it.
                raise
        else:
            route = _GrpcioRoute(connection, stream)
            try:
                yield route
            except grpc.RpcError as error:
                connection.raise_translated(error)
            finally:
                route.cancel()


class _SocketRoute:
    def __init__(self, connection: Http2Connection) -> None:
        self._connection = connection

    def upload(self, matrix_id: int, dtype: DType, blocks: Iterable[Block]) -> None:
        requests = _encoded(matrix_id, dtype, blocks)
        # The call has a response only if it succeeds.
        if not list(self._connection.call(path_of("UploadTiles"), requests)):
            raise self._connection.broken()

    def download(
        self, request: DownloadTilesRequest, dtype: DType
    ) -> Iterator[tuple[Window, Array]]:
        lacking = Window.of(request.window).size
        responses = self._connection.call(path_of("DownloadTiles"), [request.SerializeToString()])
        for window, elements in _decoded(responses, dtype):
            lacking -= window.size
            yield window, elements
        if lacking:
            raise self._connection.broken()

    def cancel(self) -> None:
        self._connection.cancel()


class _GrpcioRoute:
    def __init__(self, connection: Connection, stream: int) -> None:
        self._connection = connection
        self._stream = stream
        self._call: Any = None
        self._cancelled = False

    def upload(self, matrix_id: int, dtype: DType, blocks: Iterable[Block]) -> None:
        # gRPC reads the messages on a thread of its own, and would log and hide an exception.
        unreadable: list[Exception] = []

        def messages() -> Iterator[bytes]:
            try:
                yield from _encoded(matrix_id, dtype, blocks)
            except Exception as error:
                unreadable.append(error)

        try:
            self._adopt(self._connection.start_upload(self._stream, messages())).result()
        finally:
            if unreadable:
                raise unreadable.pop()

    def download(
        self, request: DownloadTilesRequest, dtype: DType
    ) -> Iterator[tuple[Window, Array]]:
        return _decoded(self._adopt(self._connection.start_download(self._stream, request)), dtype)

    def cancel(self) -> None:
        self._cancelled = True
        if self._call is not None:
            self._call.cancel()

    def _adopt(self, call: Any) -> Any:
        self._call = call
        if self._cancelled:
            raise errors.CancelledError("the transfer was stopped")
        return call


def _encoded(matrix_id: int, dtype: DType, blocks: Iterable[Block]) -> Iterator[bytes]:
    encoder = TileEncoder(matrix_id, dtype)
    return (encoder.encode(*block) for block in blocks)


def _decoded(
    responses: Iterable[bytes | memoryview], dtype: DType
) -> Iterator[tuple[Window, Array]]:
    return filter(None, (decode(response, dtype) for response in responses))
