"""Tile messages, framed by hand.

Protobuf would copy each payload twice more, holding the GIL, and that would cap the rate of all
streams together. Here NumPy makes the only copy, and both it and the checksum release the GIL.
"""

import io
import struct
from collections.abc import Iterator

import numpy as np
from fastcrc.crc32 import iscsi as crc32c

from tilewise import errors
from tilewise._transport.elements import Array, DType, on_wire
from tilewise._transport.window import Window
from tilewise.formats.base import is_column_major
from tilewise.v1.matrix_pb2 import (
    ELEMENT_ORDER_COLUMN_MAJOR,
    ELEMENT_ORDER_ROW_MAJOR,
    ElementOrder,
    Rect,
    Tile,
)
from tilewise.v1.service_pb2 import DownloadTilesResponse, UploadTilesRequest

TILE_BYTES = 2 << 20
# A row, a column, and the 2-D array of at most a tile's size that starts there.
Block = tuple[int, int, Array]

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
# Varints are padded to fixed widths, so that the elements always start here, aligned.
_HEADER_BYTES = 64


class TileEncoder:
    """Serializes the `UploadTilesRequest`s of one stream. For one thread.

    gRPC takes only `bytes`. A `BytesIO` lends its `bytes` object for writing, gives it away without
    a copy, and copies it first if it is lent again while someone still holds it. gRPC holds one
    message while it asks for the next, so two buffers take turns.
    """

    def __init__(self, matrix_id: int, dtype: DType) -> None:
        self._matrix_id = matrix_id
        self._dtype = on_wire(dtype)
        self._buffers = [io.BytesIO(), io.BytesIO()]

    def encode(self, row: int, col: int, block: Array) -> bytes:
        size = _HEADER_BYTES + block.size * self._dtype.itemsize
        self._buffers.reverse()
        if self._buffers[0].seek(0, io.SEEK_END) != size:
            self._buffers[0] = io.BytesIO(bytes(size))
        self._fill(self._buffers[0].getbuffer(), Window(row, col, *block.shape), block)
        return self._buffers[0].getvalue()

    def _fill(self, message: memoryview, window: Window, block: Array) -> None:
        column_major = is_column_major(block)
        data = np.frombuffer(message, np.uint8, offset=_HEADER_BYTES)
        np.copyto(_elements(data, self._dtype, window, column_major), block)
        rect = b"".join(_padded(field, _VARINT, n, 7) for field, n in enumerate(window, start=1))
        tile = (
            _padded(Tile.RECT_FIELD_NUMBER, _BYTES, len(rect), 1)
            + rect
            + _padded(Tile.ORDER_FIELD_NUMBER, _VARINT, order_of(column_major), 1)
            + struct.pack("<BI", Tile.CRC32C_FIELD_NUMBER << 3 | _FIXED32, crc32c(data.data))
            + _padded(Tile.DATA_FIELD_NUMBER, _BYTES, data.size, 5)
        )
        message[:_HEADER_BYTES] = (
            _padded(UploadTilesRequest.MATRIX_ID_FIELD_NUMBER, _VARINT, self._matrix_id, 10)
            + _padded(UploadTilesRequest.TILE_FIELD_NUMBER, _BYTES, len(tile) + data.size, 5)
            + tile
        )


def order_of(column_major: bool) -> ElementOrder:
    return ELEMENT_ORDER_COLUMN_MAJOR if column_major else ELEMENT_ORDER_ROW_MAJOR


def decode(response: bytes | memoryview, dtype: DType) -> tuple[Window, Array] | None:
    """The checked tile of a `DownloadTilesResponse`, if it has one, as a view of the message."""
    message = dict(_fields(memoryview(response))).get(DownloadTilesResponse.TILE_FIELD_NUMBER)
    if message is None:
        return None
    tile = dict(_fields(message))
    absent = memoryview(b"")
    window = Window.of(Rect.FromString(bytes(tile.get(Tile.RECT_FIELD_NUMBER, absent))))
    data = np.frombuffer(tile.get(Tile.DATA_FIELD_NUMBER, absent), np.uint8)
    if min(window) < 0 or data.size != window.size * dtype.itemsize:
        raise errors.DataLossError(f"the downloaded {dtype} tile {window} has {data.size} bytes")
    if bytes(tile.get(Tile.CRC32C_FIELD_NUMBER, absent)) != struct.pack("<I", crc32c(data.data)):
        raise errors.DataLossError(f"the downloaded tile {window} fails its checksum")
    order, _ = _varint(tile.get(Tile.ORDER_FIELD_NUMBER, memoryview(b"\0")), 0)
    return window, _elements(data, on_wire(dtype), window, order == ELEMENT_ORDER_COLUMN_MAJOR)


def _elements(data: Array, dtype: DType, window: Window, column_major: bool) -> Array:
    return data.view(dtype).reshape((window.rows, window.cols), order="F" if column_major else "C")


def _padded(field: int, wire_type: int, value: int, width: int) -> bytes:
    """A field's key, and then a varint of exactly `width` bytes."""
    low = [value >> shift & 0x7F | 0x80 for shift in range(0, 7 * (width - 1), 7)]
    return bytes([field << 3 | wire_type, *low, value >> 7 * (width - 1)])


def _varint(message: memoryview, position: int) -> tuple[int, int]:
    """The value at `position`, and the position after it."""
    value = 0
    for index, byte in enumerate(message[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise errors.DataLossError("a downloaded tile is not a well-formed message")


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The number and the bytes of each field."""
    end = 0
    while end < len(message):
        key, start = _varint(message, end)
        if key & 7 == _VARINT:
            _, end = _varint(message, start)
        elif key & 7 == _BYTES:
            length, start = _varint(message, start)
            end = start + length
        else:
            end = start + (8 if key & 7 == _FIXED64 else 4)
        yield key >> 3, message[start:end]
