"""Fetches a view over parallel streams, and resumes after a broken connection."""

import contextlib
import functools
from collections.abc import Callable

import numpy as np

from tilewise import errors
from tilewise._elements import Array, as_2d, is_column_major
from tilewise._resident import Resident
from tilewise._rpc import AbortedError, Patience
from tilewise._streams import Streams
from tilewise._tiles import TILE_BYTES, decode
from tilewise._view import View
from tilewise._window import Window, cut
from tilewise.v1.matrix_pb2 import ELEMENT_ORDER_COLUMN_MAJOR, ELEMENT_ORDER_ROW_MAJOR, MatrixRef
from tilewise.v1.service_pb2 import DownloadTilesRequest, GetMatrixRequest

# One call fetches a piece: enough to hide its start, little enough that streams finish together.
_MAX_PIECE_TILES = 32
_MAX_GENERATIONS = 10


def in_one_generation(resident: Resident, nbytes: int, read: Callable[[int | None], None]) -> None:
    """Calls `read(generation)`, and again if the service recomputes the matrix meanwhile."""
    connection = resident.client.connection
    if not connection.durable or nbytes <= TILE_BYTES:
        return read(None)
    request = GetMatrixRequest(matrix=resident.ref())
    for _ in range(_MAX_GENERATIONS - 1):
        with contextlib.suppress(AbortedError):
            return read(connection.call_patiently("GetMatrix", request).generation)
    return read(connection.call_patiently("GetMatrix", request).generation)


def download(
    resident: Resident,
    view: View,
    out: Array,
    report: Callable[[int], None],
    generation: int | None,
) -> None:
    """Fills `out`, which has the view's shape, and now and then reports the bytes received."""
    stored = as_2d(out).T if view.transposed else as_2d(out)
    if out.nbytes > TILE_BYTES:
        _keep_freed_buffers()
    _Download(resident, view, stored, generation).run(report)


@functools.cache
def _keep_freed_buffers() -> None:
    """Stops glibc from handing gRPC's buffers back to the kernel after every tile.

    It keeps up to twice the largest mapped block, below 32 MiB, that has ever been freed.
    """
    np.empty(30 << 20, np.uint8)


class _Download:
    """Windows here are relative to the view's window, as `out` is."""

    def __init__(self, resident: Resident, view: View, out: Array, generation: int | None) -> None:
        self._generation = generation
        self._resident = resident
        self._connection = resident.client.connection
        self._view = view
        self._out = out
        self._column_major = is_column_major(out)
        tile = TILE_BYTES // resident.dtype.itemsize
        tiles = -(-out.size // tile)
        self._count = max(min(self._connection.streams, tiles), 1)
        piece = tile * max(min(tiles // self._count, _MAX_PIECE_TILES), 1)
        self._streams = Streams(self._connection, cut(out.shape, piece, self._column_major))
        self._received = [0] * self._count

    def run(self, report: Callable[[int], None]) -> None:
        self._streams.run(self._stream, self._count, lambda: report(sum(self._received)))

    def _stream(self, index: int) -> None:
        patience = Patience(self._connection)
        for piece in self._streams.take():
            missing = [piece]
            while missing:
                asked = missing.pop()
                coverage = _Coverage(asked)
                try:
                    self._fetch(index, asked, coverage)
                    patience.progressed()
                except AbortedError:
                    raise
                except errors.UnavailableError as error:
                    if coverage.missing != [asked]:
                        patience.progressed()
                    patience.pause_or_raise(error)
                    missing += coverage.missing

    def _fetch(self, index: int, asked: Window, coverage: "_Coverage") -> None:
        request = DownloadTilesRequest(
            matrix=MatrixRef(id=self._resident.id),
            window=asked.within(self._view.window).message(),
            order=ELEMENT_ORDER_COLUMN_MAJOR if self._column_major else ELEMENT_ORDER_ROW_MAJOR,
            generation=self._generation,
        )
        responses = self._connection.start_download(index, request)
        with self._streams.guard(responses):
            for response in responses:
                if (tile := decode(response, self._resident.dtype)) is None:
                    continue
                window, elements = tile[0].within(asked), tile[1]
                coverage.add(window)
                if self._view.conjugated:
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
