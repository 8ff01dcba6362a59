"""Fetches a window over parallel streams, and resumes after a broken connection."""

import functools
from collections.abc import Callable

import grpc
import numpy as np

from tilewise import errors
from tilewise._transport.connection import Connection, Patience
from tilewise._transport.elements import Array, DType
from tilewise._transport.routes import Route, Routes
from tilewise._transport.shield import shielded
from tilewise._transport.status import AbortedError
from tilewise._transport.streams import Streams
from tilewise._transport.tiles import TILE_BYTES, order_of
from tilewise._transport.window import Window, cut
from tilewise.formats.base import is_column_major
from tilewise.v1.matrix_pb2 import MatrixRef, Rect
from tilewise.v1.service_pb2 import DownloadTilesRequest

# One call fetches a piece: enough to hide its start, little enough that streams finish together.
_MAX_PIECE_TILES = 32


def raise_if_failed(connection: Connection, matrix_id: int) -> None:
    """A matrix keeps its job's error for longer than the service remembers the job."""
    nothing = DownloadTilesRequest(matrix=MatrixRef(id=matrix_id), window=Rect())
    try:
        shielded(lambda: list(connection.start_download(0, nothing)))
    except grpc.RpcError as error:
        connection.raise_translated(error)


@functools.cache
def _keep_freed_buffers() -> None:
    """Stops glibc from handing gRPC's buffers back to the kernel after every tile.

    It keeps up to twice the largest mapped block, below 32 MiB, that has ever been freed.
    """
    np.empty(30 << 20, np.uint8)


class Download:
    """Fills `out` with a matrix's `window`. Other windows here are relative to that one."""

    def __init__(
        self,
        connection: Connection,
        matrix_id: int,
        dtype: DType,
        window: Window,
        conjugate: bool,
        generation: int | None,
        out: Array,
    ) -> None:
        self._connection = connection
        self._matrix_id = matrix_id
        self._dtype = dtype
        self._window = window
        self._conjugate = conjugate
        self._generation = generation
        self._out = out
        self._column_major = is_column_major(out)
        tile = TILE_BYTES // dtype.itemsize
        tiles = -(-out.size // tile)
        self._count = max(min(self._connection.streams, tiles), 1)
        piece = tile * max(min(tiles // self._count, _MAX_PIECE_TILES), 1)
        routes = Routes(connection, out.size * dtype.itemsize, download=True)
        self._streams = Streams(routes, cut(out.shape, piece, self._column_major))
        self._received = [0] * self._count

    def run(self, report: Callable[[int], None]) -> None:
        if self._out.nbytes > TILE_BYTES:
            _keep_freed_buffers()
        self._streams.run(self._stream, self._count, lambda: report(sum(self._received)))

    def _stream(self, index: int) -> None:
        patience = Patience(self._connection)
        pieces = self._streams.take()
        missing: list[Window] = []
        while True:
            before = self._received[index]
            try:
                with self._streams.route(index) as route:
                    while asked := missing.pop() if missing else next(pieces, None):
                        coverage = _Coverage(asked)
                        try:
                            self._fetch(index, route, asked, coverage)
                        finally:
                            missing += coverage.missing
                return
            except AbortedError:
                raise
            except errors.UnavailableError as error:
                if self._received[index] != before:
                    patience.progressed()
                patience.pause_or_raise(error)

    def _fetch(self, index: int, route: Route, asked: Window, coverage: "_Coverage") -> None:
        request = DownloadTilesRequest(
            matrix=MatrixRef(id=self._matrix_id),
            window=asked.within(self._window).message(),
            order=order_of(self._column_major),
            generation=self._generation,
        )
        for tile, elements in route.download(request, self._dtype):
            window = tile.within(asked)
            coverage.add(window)
            if self._conjugate:
                np.conjugate(elements, out=self._out[window.slices])
            else:
                np.copyto(self._out[window.slices], elements)
            self._received[index] += elements.nbytes
        if coverage.missing:
            raise errors.DataLossError(f"the download ended without {coverage.missing[0]}")


class _Coverage:
    """Checks that tiles cover a window exactly once."""

    def __init__(self, window: Window) -> None:
        self.missing = [window]
        self._lacking = window.size

    def add(self, tile: Window) -> None:
        self.missing = [part for window in self.missing for part in window.without(tile)]
        self._lacking -= tile.size
        if sum(window.size for window in self.missing) != self._lacking:
            raise errors.DataLossError(
                f"the downloaded tile {tile} overlaps another, or was not asked for"
            )
