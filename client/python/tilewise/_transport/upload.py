"""Sends a matrix over parallel streams, and resumes after a broken connection."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from tilewise import errors
from tilewise._transport.connection import Connection, Patience
from tilewise._transport.elements import Array, DType, as_2d
from tilewise._transport.progress import Progress
from tilewise._transport.routes import Routes
from tilewise._transport.streams import Streams
from tilewise._transport.tiles import TILE_BYTES, Block
from tilewise._transport.window import Window, cut
from tilewise.formats.base import is_column_major
from tilewise.v1.service_pb2 import GetMissingTilesRequest

# Yields the same disjoint blocks each time that it is called.
BlockSource = Callable[[], Iterable[Block]]


def array_blocks(array: Array, dtype: DType) -> BlockSource:
    """Views that cover an array, each of which becomes one tile of `dtype`."""
    matrix = as_2d(array)
    return lambda: (
        (tile.row, tile.col, matrix[tile.slices])
        for tile in cut(matrix.shape, TILE_BYTES // dtype.itemsize, is_column_major(matrix))
    )


class Upload:
    """Fills a matrix of `size` elements that has been created but not yet committed."""

    def __init__(self, connection: Connection, matrix_id: int, dtype: DType, size: int) -> None:
        self._connection = connection
        self._matrix_id = matrix_id
        self._dtype = dtype
        self._size = size
        self._routes = Routes(connection, size * dtype.itemsize)

    def send(self, blocks: BlockSource) -> None:
        patience = Patience(self._connection)
        lacking = self._size
        to_send = blocks()
        with Progress("upload", self._size * self._dtype.itemsize) as progress:
            while lacking and (broken := self._attempt(to_send, lacking, progress)):
                missing, truncated = self._missing()
                before, lacking = lacking, sum(window.size for window in missing)
                if lacking != before:
                    patience.progressed()
                patience.pause_or_raise(broken)
                # A tile may be sent twice but not cut differently, so the blocks stay as they were.
                to_send = blocks() if truncated else _touching(blocks(), missing)
        if not lacking:
            for _ in to_send:  # A file is known to be sound only once it has been read to its end.
                pass

    def _attempt(
        self, blocks: Iterable[Block], lacking: int, progress: Progress
    ) -> errors.Error | None:
        """Sends `blocks` once. Returns the error of a connection that broke, if one did."""
        itemsize = self._dtype.itemsize
        count = min(self._connection.streams, math.ceil(lacking * itemsize / TILE_BYTES))
        streams = Streams(self._routes, blocks)
        sent = [0] * count
        broken: list[errors.Error] = []

        def counted(index: int) -> Iterator[Block]:
            for block in streams.take():
                yield block
                sent[index] += block[2].size

        def stream(index: int) -> None:
            try:
                with streams.route(index) as route:
                    route.upload(self._matrix_id, self._dtype, counted(index))
            except errors.UnavailableError as error:
                broken.append(error)

        arrived = self._size - lacking
        streams.run(stream, count, lambda: progress.show((arrived + sum(sent)) * itemsize))
        return broken.pop() if broken else None

    def _missing(self) -> tuple[list[Window], bool]:
        request = GetMissingTilesRequest(matrix_id=self._matrix_id)
        response = self._connection.call_patiently("GetMissingTiles", request)
        return [Window.of(rect) for rect in response.missing], response.truncated


def _touching(blocks: Iterable[Block], windows: list[Window]) -> Iterator[Block]:
    top, left, rows, cols = np.array(windows, np.int64).reshape(-1, 4).T
    bottom, right = top + rows, left + cols
    for row, col, block in blocks:
        end_row, end_col = row + block.shape[0], col + block.shape[1]
        if np.any((top < end_row) & (row < bottom) & (left < end_col) & (col < right)):
            yield row, col, block
