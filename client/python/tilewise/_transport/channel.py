"""Moves tiles through memory that is shared with a pool on this host."""

import mmap
import os
from collections.abc import Iterable, Iterator

import numpy as np
from google.protobuf.message import Message

from tilewise._transport import fork
from tilewise._transport.elements import Array, DType
from tilewise._transport.local_connection import LocalConnection
from tilewise._transport.tiles import TILE_BYTES, Block, order_of
from tilewise._transport.window import Window, cut
from tilewise.formats.base import is_column_major
from tilewise.v1.local_pb2 import LocalTile
from tilewise.v1.matrix_pb2 import ELEMENT_ORDER_COLUMN_MAJOR
from tilewise.v1.service_pb2 import DownloadTilesRequest

_SLOTS = 2


class Channel:
    """A local connection, which it takes over, and the memory that the service gives it.

    It copies one tile while the pool works on another. For one thread at a time, but for `cancel`.
    Of no further use after an error.
    """

    def __init__(self, connection: LocalConnection) -> None:
        self._connection = connection
        self._unanswered = 0
        self._memory: mmap.mmap | bytes = b""
        fork.close_in_children(self)
        connection.send(connection.call(open_memory=True).SerializeToString())
        descriptor = connection.receive_descriptor()
        try:
            self._memory = mmap.mmap(descriptor, _SLOTS * TILE_BYTES)
        finally:
            os.close(descriptor)

    def upload(self, matrix_id: int, dtype: DType, blocks: Iterable[Block]) -> None:
        self._send(self._connection.call(upload={"matrix_id": matrix_id}))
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
        self._send(self._connection.call(download=download))
        self._send(asked[0])
        for number, window in enumerate(windows):
            self._send(asked[number + 1])
            self._wait_until_at_most(1)
            yield window, self._slot(number, dtype, window, column_major)
        self._wait_until_at_most(0)

    def has_ended(self) -> bool:
        return self._connection.has_ended()

    def cancel(self) -> None:
        self._connection.cancel()

    def close(self) -> None:
        self._connection.close()
        self._memory = b""  # The mapping goes with its last view.

    def _slot(self, number: int, dtype: DType, window: Window, column_major: bool) -> Array:
        shape = window.rows, window.cols
        return np.ndarray(
            shape, dtype, self._memory, _offset(number), order="F" if column_major else "C"
        )

    def _send(self, message: Message) -> None:
        self._connection.send(message.SerializeToString())
        self._unanswered += 1

    def _wait_until_at_most(self, unanswered: int) -> None:
        while self._unanswered > unanswered:
            self._connection.receive()
            self._unanswered -= 1


def _offset(number: int) -> int:
    return number % _SLOTS * TILE_BYTES


def _tile(number: int, window: Window, column_major: bool) -> LocalTile:
    return LocalTile(rect=window.message(), order=order_of(column_major), offset=_offset(number))
