"""gRPC calls on a plain socket, for tiles.

grpcio copies every message while it holds the GIL, which caps all streams together. A socket sends
and receives in place, without the GIL. This is only as much of HTTP/2 as a call needs that goes
well: it reads no header, and so not why a call failed. The caller repeats that one through grpcio.

Each system call hands the GIL to another stream and waits to get it back, so there are few.
"""

import contextlib
import socket
import struct
import sys
from collections.abc import Iterable, Iterator

from tilewise import errors
from tilewise._transport import fork
from tilewise._transport.endpoint import Endpoint

_CONNECT_SECONDS = 5
# Half of what gRPC's keepalive takes to give up, as a frame that stops partway waits twice. If the
# service is only busy, grpcio then waits for it.
_SILENCE_SECONDS = 20
_MAX_MESSAGE_BYTES = 8 << 20
# Enough for the small frames that arrive together.
_READ_AHEAD_BYTES = 256

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _GO_AWAY, _WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
_END_STREAM, _ACK, _END_HEADERS, _PADDED = 1, 1, 4, 8
_ENABLE_PUSH, _INITIAL_WINDOW, _MAX_FRAME = 2, 4, 5
_DEFAULT_WINDOW, _DEFAULT_FRAME = 65_535, 16_384
# More than a call's responses together. TCP holds the service back.
_OUR_WINDOW = 1 << 30

_FRAME = struct.Struct(">IBI")  # The first word has the length, and then a byte for the type.
_SETTING = struct.Struct(">HI")
_MESSAGE = struct.Struct(">BI")  # Whether it is compressed, and its length.


class BrokenCallError(errors.UnavailableError):
    """A call did not go well, for a cause that is not known."""


class Http2Connection:
    """Makes one call after another. For one thread, but for `cancel`."""

    def __init__(self, endpoint: Endpoint) -> None:
        """Raises `OSError` if it cannot connect, or does not trust the service's certificate."""
        self._endpoint = endpoint
        self._socket = endpoint.open_socket(_CONNECT_SECONDS)
        fork.close_in_children(self)
        self._blocks = endpoint.tls is None and sys.platform == "linux"
        if self._blocks:
            # With the kernel's timeouts in place of Python's, one system call moves a whole frame.
            self._socket.settimeout(None)
            timeout = struct.pack("ll", _SILENCE_SECONDS, 0)
            for option in socket.SO_RCVTIMEO, socket.SO_SNDTIMEO:
                self._socket.setsockopt(socket.SOL_SOCKET, option, timeout)
        else:
            self._socket.settimeout(_SILENCE_SECONDS)
        self._stream = -1
        self._ended = True
        self._ahead = b""  # Received, and not yet looked at.
        self._taken = 0  # Of our window, since it was last opened.
        self._unread = 0  # Of the current DATA frame.
        self._max_frame = _DEFAULT_FRAME
        self._initial_window = self._connection_window = self._stream_window = _DEFAULT_WINDOW
        self._buffer = memoryview(bytearray())

    def call(self, path: str, requests: Iterable[bytes]) -> Iterator[memoryview]:
        """Sends all the requests, and then yields the responses. Each lasts until the next."""
        self._start(path)
        for request in requests:
            self._send_data(_MESSAGE.pack(0, len(request)), memoryview(request))
        self._send(self._frame(_DATA, _END_STREAM, self._stream))
        prefix = memoryview(bytearray(_MESSAGE.size))
        while self._has_data():
            compressed, size = _MESSAGE.unpack(self._receive_data(prefix))
            if compressed or size > _MAX_MESSAGE_BYTES:
                raise self.broken()
            if size > len(self._buffer):
                self._buffer = memoryview(bytearray(size + 1024))
            yield self._receive_data(self._buffer[:size])
            self._taken += len(prefix) + size
            if self._taken > _OUR_WINDOW // 16:
                self._send(self._window_update(self._taken))
                self._taken = 0

    def broken(self) -> BrokenCallError:
        return BrokenCallError(f"a stream of tiles to {self._endpoint.address} broke")

    def cancel(self) -> None:
        with contextlib.suppress(OSError):
            # The method of a TLS socket would first turn it into a plain one.
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        self._socket.close()

    def _start(self, path: str) -> None:
        if self._stream < 0:
            ours = {_ENABLE_PUSH: 0, _INITIAL_WINDOW: _OUR_WINDOW, _MAX_FRAME: _MAX_MESSAGE_BYTES}
            settings = b"".join(_SETTING.pack(*setting) for setting in ours.items())
            self._send(
                _PREFACE + self._frame(_SETTINGS, 0, 0, settings) + self._window_update(_OUR_WINDOW)
            )
        self._stream += 2
        self._ended, self._stream_window = False, self._initial_window
        headers = [
            (":method", "POST"),
            (":scheme", "http" if self._endpoint.tls is None else "https"),
            (":path", path),
            (":authority", self._endpoint.target),
            ("te", "trailers"),
            ("content-type", "application/grpc"),
            *self._endpoint.metadata,
        ]
        block = b"".join(b"\0" + _literal(name) + _literal(value) for name, value in headers)
        self._send(self._frame(_HEADERS, _END_HEADERS, self._stream, block))

    def _send_data(self, prefix: bytes, data: memoryview) -> None:
        while prefix or data:
            while self._ahead or min(self._connection_window, self._stream_window) <= 0:
                self._next_frame()
                if self._ended or self._unread:  # The service answers only once it has all.
                    raise self.broken()
            room = min(self._connection_window, self._stream_window, self._max_frame)
            first, prefix = prefix[:room], prefix[room:]
            second, data = data[: room - len(first)], data[room - len(first) :]
            size = len(first) + len(second)
            self._connection_window -= size
            self._stream_window -= size
            self._send(_FRAME.pack(size << 8 | _DATA, 0, self._stream) + first, second)

    def _has_data(self) -> bool:
        while not self._unread and not self._ended:
            self._next_frame()
        return self._unread > 0

    def _receive_data(self, into: memoryview) -> memoryview:
        rest = into
        while rest:
            if not self._has_data():
                raise self.broken()
            size = min(self._unread, len(rest))
            if size + _FRAME.size <= len(rest) and len(self._ahead) <= size:
                # Another frame must follow, so its header can come with this payload.
                self._receive_into(rest[: size + _FRAME.size])
                self._ahead = bytes(rest[size : size + _FRAME.size])
            else:
                self._receive_into(rest[:size])
            self._unread -= size
            rest = rest[size:]
        return into

    def _next_frame(self) -> None:
        """Acts on a frame. It leaves the payload of a DATA frame unread."""
        word, flags, stream = _FRAME.unpack(self._receive(_FRAME.size))
        size, kind, ours = word >> 8, word & 0xFF, stream == self._stream
        if kind == _GO_AWAY or (kind == _DATA and (flags & _PADDED or not ours)):
            raise self.broken()
        if ours and (kind == _RESET or (kind in (_DATA, _HEADERS) and flags & _END_STREAM)):
            self._ended = True
        if kind == _DATA:
            self._unread = size
            return
        payload = self._receive(size)
        if kind == _WINDOW_UPDATE and stream == 0:
            self._connection_window += int.from_bytes(payload)
        elif kind == _WINDOW_UPDATE and ours:
            self._stream_window += int.from_bytes(payload)
        elif kind == _PING and not flags & _ACK:
            self._send(self._frame(_PING, _ACK, 0, payload))
        elif kind == _SETTINGS and not flags & _ACK:
            if size % _SETTING.size:
                raise self.broken()
            settings = dict(_SETTING.iter_unpack(payload))
            initial = settings.get(_INITIAL_WINDOW, self._initial_window)
            self._stream_window += initial - self._initial_window
            self._initial_window = initial
            self._max_frame = max(settings.get(_MAX_FRAME, self._max_frame), _DEFAULT_FRAME)
            self._send(self._frame(_SETTINGS, _ACK, 0))

    def _window_update(self, size: int) -> bytes:
        return self._frame(_WINDOW_UPDATE, 0, 0, size.to_bytes(4))

    @staticmethod
    def _frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
        return _FRAME.pack(len(payload) << 8 | kind, flags, stream) + payload

    def _send(self, first: bytes, second: bytes | memoryview = b"") -> None:
        try:
            sent = self._socket.sendmsg([first, second]) if self._blocks else 0
            for rest in first[sent:], second[max(sent - len(first), 0) :]:
                if rest:
                    self._socket.sendall(rest)
        except OSError as error:
            raise self.broken() from error

    def _receive(self, size: int) -> bytes:
        try:
            while len(self._ahead) < size:
                if not (more := self._socket.recv(max(size, _READ_AHEAD_BYTES))):
                    raise self.broken()
                self._ahead += more
        except OSError as error:
            raise self.broken() from error
        data, self._ahead = self._ahead[:size], self._ahead[size:]
        return data

    def _receive_into(self, into: memoryview) -> None:
        done = min(len(self._ahead), len(into))
        into[:done] = self._receive(done)
        flags = socket.MSG_WAITALL if self._blocks else 0
        try:
            while done < len(into):
                if not (size := self._socket.recv_into(into[done:], len(into) - done, flags)):
                    raise self.broken()
                done += size
        except OSError as error:
            raise self.broken() from error


def _literal(text: str) -> bytes:
    """A string of HPACK, not compressed."""
    data = text.encode()
    length, rest = [min(len(data), 0x7F)], len(data) - 0x7F
    while rest >= 0x80:
        length.append(rest & 0x7F | 0x80)
        rest >>= 7
    return bytes(length if rest < 0 else [*length, rest]) + data
