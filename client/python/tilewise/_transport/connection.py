"""Calls to the service, and the translation of its errors."""

import contextlib
import math
import os
import time
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import grpc
from google.protobuf import message_factory
from google.protobuf.message import Message

from tilewise import errors
from tilewise._transport import fork
from tilewise._transport.channels import Channels
from tilewise._transport.endpoint import Endpoint
from tilewise._transport.http2 import Http2Connection
from tilewise._transport.shield import shielded
from tilewise._transport.status import error_for
from tilewise.v1 import service_pb2
from tilewise.v1.local_pb2 import GetLocalSocketRequest, LocalSocket

# How long a broken connection is tried again while nothing gets through.
PATIENCE_SECONDS = 5.0
# The same for a service with a state directory, which is worth waiting for while it restarts.
RESTART_SECONDS = 60.0
RETRY_PAUSE_SECONDS = 0.05
# The most that one failed attempt counts. It may have spanned a suspension of this process.
_MAX_ATTEMPT_SECONDS = 1.0
_BRIEF_ATTEMPTS = 3
# How long tiles keep to grpcio after a socket of their own could not be opened.
_SOCKET_PAUSE_SECONDS = 60.0


_SERVICE = service_pb2.DESCRIPTOR.services_by_name["TilewiseService"]
_RUN_BATCHES = "/tilewise.v1.BatchService/RunBatches"
_CHANNEL_OPTIONS = (
    # Otherwise channels to one address share a connection, and parallel streams gain nothing.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_receive_message_length", -1),
    # The first timeout is for a host that acknowledges no bytes. The second is for a gateway that
    # answers no ping, and is longer because the answer may queue behind tiles.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # gRPC's own retries keep a copy of what a stream has sent.
    ("grpc.enable_retries", 0),
)


class Connection:
    """One channel for small calls, and one for each parallel stream of tiles. Thread-safe.

    A channel connects when it is first used. Streams are not for the main thread: see `shielded`.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        fork.claim_process()
        fork.keep_in_children(self)
        self.address = endpoint.address
        self.streams = min(max(os.cpu_count() or 1, 2), 8)
        self._endpoint = endpoint
        self._metadata = endpoint.metadata
        self.encrypted = endpoint.tls is not None
        self.durable = False
        self.ranks_use_cpu = True
        self.closed = False
        self._control, *self._data = (
            endpoint.open_channel(_CHANNEL_OPTIONS) for _ in range(1 + self.streams)
        )
        self._unary: dict[str, Callable[..., Any]] = {
            method.name: self._control.unary_unary(
                path_of(method.name),
                message_factory.GetMessageClass(method.input_type).SerializeToString,
                message_factory.GetMessageClass(method.output_type).FromString,
            )
            for method in _SERVICE.methods
            if not method.client_streaming and not method.server_streaming
        }
        self._unary["GetLocalSocket"] = self._control.unary_unary(
            "/tilewise.v1.LocalService/GetLocalSocket",
            GetLocalSocketRequest.SerializeToString,
            LocalSocket.FromString,
        )
        self.channels = Channels(
            lambda: self.call("GetLocalSocket", GetLocalSocketRequest()),
            dict(self._metadata).get("authorization", ""),
        )
        self._next_socket = -math.inf
        self._cancellers: set[Callable[[], None]] = set()

    def call(self, method: str, request: Message, timeout: float | None = None) -> Any:
        """Makes a call once."""
        self.check_open()
        call = self._unary[method]
        try:
            return shielded(lambda: call(request, timeout=timeout, metadata=self._metadata))
        except grpc.RpcError as error:
            self.raise_translated(error)
        except ValueError:
            self.check_open()  # Another thread may just have closed the channel.
            raise

    def call_patiently(self, method: str, request: Message) -> Any:
        """Makes a call that is harmless to repeat, again if the connection breaks."""
        patience = Patience(self)
        while True:
            try:
                return self.call(method, request)
            except errors.UnavailableError as error:
                patience.pause_or_raise(error)

    def call_briefly(self, method: str, request: Message, timeout: float) -> None:
        """Makes a call that cleans up, and gives up quietly if the service is not there.

        The first attempt may only find that the connection was dropped during a suspension.
        """
        for _ in range(_BRIEF_ATTEMPTS):
            try:
                self.call(method, request, timeout)
            except errors.UnavailableError:
                time.sleep(RETRY_PAUSE_SECONDS)
                continue
            except errors.Error:
                pass
            return

    def start_upload(self, stream: int, messages: object, method: str = "UploadTiles") -> Any:
        """Sends an iterator of serialized requests. Returns a gRPC future."""
        self.check_open()
        upload = self._data[stream].stream_unary(path_of(method))
        return upload.future(messages, metadata=self._metadata)

    def start_download(self, stream: int, request: service_pb2.DownloadTilesRequest) -> Any:
        """Returns a gRPC iterator of serialized `DownloadTilesResponse`s."""
        self.check_open()
        download = self._data[stream].unary_stream(path_of("DownloadTiles"))
        return download(request.SerializeToString(), metadata=self._metadata)

    def start_batches(self, messages: object, deserialize: Callable[[bytes], object]) -> Any:
        """Sends an iterator of serialized requests. Returns a gRPC iterator of the answers."""
        try:
            run = self._control.stream_stream(_RUN_BATCHES, None, deserialize)
            return run(messages, metadata=self._metadata)
        except ValueError:
            self.check_open()  # Another thread may just have closed the channel.
            raise

    def open_http2(self) -> Http2Connection | None:
        """A connection for one stream of tiles, if one can be had without grpcio."""
        if time.monotonic() < self._next_socket:
            return None
        try:
            return Http2Connection(self._endpoint)
        except OSError:
            self._next_socket = time.monotonic() + _SOCKET_PAUSE_SECONDS
            return None

    @contextlib.contextmanager
    def cancel_on_close(self, cancel: Callable[[], None]) -> Iterator[None]:
        """For a stream that does not end with gRPC's channels."""
        self._cancellers.add(cancel)
        try:
            self.check_open()
            yield
        finally:
            self._cancellers.discard(cancel)

    def raise_translated(self, error: grpc.RpcError) -> NoReturn:
        translated = self.translate(error)
        try:
            raise translated
        finally:
            # Dask pickles an exception with its context, and grpcio's hold locks.
            translated.__context__ = None
            del translated

    def translate(self, error: grpc.RpcError) -> errors.Error:
        message = error.details()
        # This is how gRPC ends the calls that reach a server while it shuts down.
        if error.code() == grpc.StatusCode.CANCELLED and message == "CANCELLED":
            return errors.UnavailableError(f"the service at {self.address} is stopping")
        if error.code() == grpc.StatusCode.UNAVAILABLE:
            message = f"the service at {self.address} is unavailable: {message}"
        cause = dict(error.trailing_metadata() or ()).get("tilewise-cause", 0)
        return error_for(error.code().value[0], message, int(cause))

    def check_open(self) -> None:
        fork.check_process()
        if self.closed:
            raise errors.PreconditionError(f"the session on {self.address} is closed")

    def close(self) -> None:
        self.closed = True
        for cancel in self._cancellers.copy():
            cancel()
        self.channels.close()
        for channel in (self._control, *self._data):
            channel.close()


class Patience:
    """Paces the attempts after a broken connection, and ends them when none gets anywhere."""

    def __init__(self, connection: Connection) -> None:
        self._seconds = RESTART_SECONDS if connection.durable else PATIENCE_SECONDS
        self._waited = 0.0
        self._last_failure: float | None = None

    def progressed(self) -> None:
        self._waited, self._last_failure = 0.0, None

    def pause_or_raise(self, error: errors.Error) -> None:
        now = time.monotonic()
        if self._last_failure is not None:
            self._waited += min(now - self._last_failure, _MAX_ATTEMPT_SECONDS)
        self._last_failure = now
        if self._waited > self._seconds:
            raise error
        time.sleep(RETRY_PAUSE_SECONDS)


def path_of(method: str) -> str:
    return f"/{_SERVICE.full_name}/{method}"
