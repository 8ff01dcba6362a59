"""Computes a Dask array once, and takes its chunks as they come."""

import collections
import itertools
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from tilewise.errors import CancelledError, ElementTypeError, InvalidArgumentError
from tilewise.formats.base import Block, MatrixSource
from tilewise.formats.sliced import Slices, cut_slabs, matrix_dtype, matrix_shape

type Chunk = tuple[Slices, Any]


def open_dask(label: str, array: Any) -> MatrixSource:
    """Slices that were computed one by one would each repeat the work that they share."""
    if np.isnan(array.size):
        raise InvalidArgumentError(f"{label}: its shape is unknown; call .compute_chunk_sizes()")
    dtype = matrix_dtype(label, array.dtype)
    shape = matrix_shape(label, dtype, array.shape)
    dask = sys.modules["dask"]
    scheduler = dask.base.get_scheduler(collections=[array])
    in_process = scheduler in (dask.threaded.get, dask.local.get_sync)

    def checked(slices: Slices, chunk: Any) -> Block:
        if isinstance(chunk, np.ma.MaskedArray):
            raise ElementTypeError(f"{label}: is masked; fill it with dask.array.ma.filled()")
        chunk, sizes = np.asarray(chunk), tuple(part.stop - part.start for part in slices)
        if chunk.shape != sizes or (chunk.dtype.kind == "c" and dtype.kind != "c"):
            raise InvalidArgumentError(
                f"{label}: promises a {array.dtype} chunk of shape {sizes}, but gives a "
                f"{chunk.dtype} one of shape {chunk.shape}"
            )
        if len(slices) == 1:
            return slices[0].start, 0, chunk[:, None]
        return slices[0].start, slices[1].start, chunk

    def read(max_elements: int) -> Iterator[Block]:
        chunks = _Store().chunks(array, scheduler) if in_process else _fetched(array)
        return cut_slabs(itertools.starmap(checked, chunks), max_elements)

    return MatrixSource(dtype, shape, read, vector=array.ndim == 1)


def _fetched(array: Any) -> Iterator[Chunk]:
    """Other processes compute the array, and its chunks come from them one at a time."""
    computed = array.persist()
    places = sys.modules["dask.array"].core.slices_from_chunks(computed.chunks)
    for slices, chunk in zip(places, computed.to_delayed().ravel(), strict=True):
        yield slices, chunk.compute()


class _Store:
    """Has Dask's threads compute an array, no further ahead than its chunks are taken."""

    def __init__(self) -> None:
        self._computed: collections.deque[Chunk] = collections.deque()
        self._offered: queue.Queue[Chunk | BaseException | None] = queue.Queue(1)
        self._abandoned = False

    def __setitem__(self, slices: Slices, chunk: Any) -> None:
        self._computed.append((slices, chunk))

    def chunks(self, array: Any, scheduler: Any) -> Iterator[Chunk]:
        # Only this thread ever waits for the upload, so an abandoned one cannot block the exit.
        threading.Thread(
            target=self._schedule, name="tilewise-dask", args=(array, scheduler), daemon=True
        ).start()
        try:
            while (offer := self._offered.get()) is not None:
                if isinstance(offer, BaseException):
                    raise offer
                yield offer
        finally:
            self._abandoned = True
            with suppress(queue.Empty):
                self._offered.get_nowait()

    def _schedule(self, array: Any, scheduler: Any) -> None:
        outcome = None
        try:
            after_each_task = (None, None, None, self._offer, None)
            array.store(self, lock=False, scheduler=scheduler, callbacks=[after_each_task])
        except BaseException as error:
            outcome = error
        if not self._abandoned:
            self._offered.put(outcome)

    def _offer(self, *_: object) -> None:
        while self._computed and not self._abandoned:
            self._offered.put(self._computed.popleft())
        if self._abandoned:
            raise CancelledError("the upload has ended")
