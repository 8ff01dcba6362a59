"""Moves tiles through memory that is shared with a pool on this host."""

import contextlib
import functools
import mmap
import os
import socket
import struct
from collections.abc import Iterable, Iterator

import numpy as np
from google.protobuf.message import Message

from tilewise import errors
from tilewise._transport import fork
from tilewise._transport.elements import Array, DType, is_column_major
from tilewise._transport.status import error_for
from tilewise._transport.tiles import TILE_BYTES, Block, order_of
from tilewise._transport.window import Window, cut
from tilewise.v1.local_pb2 import LocalAnswer, LocalCall, LocalSocket, LocalTile
from tilewise.v1.matrix_pb2 import ELEMENT_ORDER_COLUMN_MAJOR
from tilewise.v1.service_pb2 import DownloadTilesRequest

_SLOTS = 2
_LENGTH = struct.Struct("<I")
_CREDENTIALS = struct.Struct("iII")


class Channel:
    """One connection to the service's local socket, and its memory.

    It copies one tile while the pool works on another. For one thread at a time, but for `cancel`.
    Of no further use after an error.
    """

    def __init__(self, address: LocalSocket, authorization: str) -> None:
        """Raises `OSError` or `errors.Error` unless this account serves the socket."""
        self._call = functools.partial(LocalCall, key=address.key, authorization=authorization)
        self._unanswered = 0
        self._memory: mmap.mmap | bytes = b""
        self._socket = socket.socket(socket.AF_UNIX)
        fork.close_in_children(self)
        try:
            self._connect(address)
            self._open_memory()
        except BaseException:
            self.close()
            raise

    def upload(self, matrix_id: int, dtype: DType, blocks: Iterable[Block]) -> None:
        self._send(self._call(upload={"matrix_id": matrix_id}))
        for number, (row, col, block) in enumerate(blocks):
            window, column_major = Window(row, col, *block.shape), is_column_major(block)
            np.copyto(self._slot(number, dtype, window, column_major), block)
            self._send(_tile(number, window, column_major))
            self._wait_until_at_most(_SLOTS - 1)
        self._send(LocalTile())
        self._wait_until_at_most(0)

    def download(
        self, request: DownloadTilesRequest, dtype: DType
    ) -> Iterator[tuple[Window, Array]]:
        whole = Window.of(request.window)
        column_major = request.order == ELEMENT_ORDER_COLUMN_MAJOR
        windows = list(cut((whole.rows, whole.cols), TILE_BYTES // dtype.itemsize, column_major))
        asked = [_tile(i, window.within(whole), column_major) for i, window in enumerate(windows)]
        asked.append(LocalTile())
        generation = request.generation if request.HasField("generation") else None
        download = {"matrix_id": request.matrix.id, "generation": generation}
        self._send(self._call(download=download))
        self._send(asked[0])
        for number, window in enumerate(windows):
            self._send(asked[number + 1])
            self._wait_until_at_most(1)
            yield window, self._slot(number, dtype, window, column_major)
        self._wait_until_at_most(0)

    def has_ended(self) -> bool:
        """Whether the connection of an idle channel has been closed."""
        try:
            self._socket.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        return True

    def cancel(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._socket.close()
        self._memory = b""  # The mapping goes with its last view.

    def _connect(self, address: LocalSocket) -> None:
        # A listener that accepts nothing must not hold this process up.
        self._socket.setblocking(False)
        self._socket.connect(f"\0tilewise-local.{address.id}")
        self._socket.setblocking(True)
        pid, uid, _ = _CREDENTIALS.unpack(
            self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        )
        # Anyone may listen under an abstract name, so the token goes only to this account. gVisor
        # answers with the credentials of the process that asks.
        if uid != os.geteuid() or pid == os.getpid():
            raise errors.PermissionDeniedError("another account listens on the local socket")

    def _open_memory(self) -> None:
        self._send(self._call(open_memory=True))
        answer, descriptors, _, _ = socket.recv_fds(self._socket, _LENGTH.size, 1)
        if not descriptors:
            raise errors.UnavailableError("the service gave no shared memory")
        try:
            self._memory = mmap.mmap(descriptors[0], _SLOTS * TILE_BYTES)
        finally:
            os.close(descriptors[0])
        self._check(answer + self._read(_LENGTH.size - len(answer)))

    def _slot(self, number: int, dtype: DType, window: Window, column_major: bool) -> Array:
        shape = window.rows, window.cols
        return np.ndarray(
            shape, dtype, self._memory, _offset(number), order="F" if column_major else "C"
        )

    def _send(self, message: Message) -> None:
        data = message.SerializeToString()
        self._unanswered += 1
        try:
            self._socket.sendall(_LENGTH.pack(len(data)) + data, socket.MSG_NOSIGNAL)
        except OSError:
            self.cancel()  # The next read tells why.

    def _wait_until_at_most(self, unanswered: int) -> None:
        while self._unanswered > unanswered:
            self._check(self._read(_LENGTH.size))

    def _check(self, length: bytes) -> None:
        """Reads the rest of an answer, and raises its error."""
        self._unanswered -= 1
        answer = LocalAnswer.FromString(self._read(*_LENGTH.unpack(length)))
        if answer.code:
            raise error_for(answer.code, answer.message)

    def _read(self, size: int) -> bytes:
        data = b""
        with contextlib.suppress(OSError):
            while len(data) < size and (more := self._socket.recv(size - len(data))):
                data += more
        if len(data) < size:
            raise errors.UnavailableError("the service closed its local socket")
        return data


def _offset(number: int) -> int:
    return number % _SLOTS * TILE_BYTES


def _tile(number: int, window: Window, column_major: bool) -> LocalTile:
    return LocalTile(rect=window.message(), order=order_of(column_major), offset=_offset(number))
