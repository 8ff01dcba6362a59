"""Sums entries that come in any order into a dense matrix, in bounded memory."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np

from tilewise.formats.base import Array, file_errors

_REGION_BYTES = 64 << 20
_MAX_LISTED_ENTRIES = 1 << 20


class _Waiting:
    """The entries of the regions after the first. They move to a scratch file as they grow."""

    def __init__(self, scratch: IO[bytes], dtype: np.dtype[Any], region_size: int) -> None:
        self._scratch = scratch
        self._entry = np.dtype([("place", np.int64), ("value", dtype)])
        self._region_size = region_size
        self._listed: list[Array] = []
        self._listed_count = 0
        self._stored: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)

    def add(self, places: Array, values: Array) -> None:
        entries = np.empty(len(places), self._entry)
        entries["place"], entries["value"] = places, values
        self._listed.append(entries)
        self._listed_count += len(entries)
        if self._listed_count >= _MAX_LISTED_ENTRIES:
            self.store()

    def store(self) -> None:
        if not self._listed:
            return
        entries = np.concatenate(self._listed)
        self._listed, self._listed_count = [], 0
        regions = entries["place"] // self._region_size
        # Stable, so that an element's entries are summed in the file's order.
        order = np.argsort(regions, kind="stable")
        for part in np.split(entries[order], np.flatnonzero(np.diff(regions[order])) + 1):
            region = int(part["place"][0]) // self._region_size
            self._stored[region].append((self._scratch.tell(), part.nbytes))
            self._scratch.write(part.data)

    def add_into(self, dense: Array, region: int) -> None:
        for offset, size in self._stored.pop(region, []):
            self._scratch.seek(offset)
            entries = np.frombuffer(self._scratch.read(size), self._entry)
            _accumulate(dense, entries["place"] % self._region_size, entries["value"])


def _accumulate(dense: Array, places: Array, values: Array) -> None:
    with np.errstate(all="ignore"):
        np.add.at(dense, places, values)


def sum_entries(
    entries: Iterable[tuple[Array, Array]], dtype: np.dtype[Any], size: int, piece_size: int
) -> Iterator[Array]:
    """Yield the `size` elements in order, from batches of places and values.

    One region of the matrix is in memory at a time.
    """
    region_size = _REGION_BYTES // dtype.itemsize
    dense = np.zeros(min(size, region_size), dtype)
    with file_errors(tempfile.gettempdir()), tempfile.TemporaryFile() as scratch:
        waiting = _Waiting(scratch, dtype, region_size)
        for places, values in entries:
            if size > region_size and (later := places >= region_size).any():
                waiting.add(places[later], values[later])
                places, values = places[~later], values[~later]
            _accumulate(dense, places, values)
        waiting.store()
        for region, first in enumerate(range(0, size, region_size)):
            if region > 0:
                dense = np.zeros(min(size - first, region_size), dtype)
                waiting.add_into(dense, region)
            for start in range(0, len(dense), piece_size):
                # A view would keep this region alive beside the next.
                piece = dense[start : start + piece_size]
                yield piece.copy() if size > region_size else piece
