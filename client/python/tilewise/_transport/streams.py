"""Runs the parallel streams of a transfer."""

import concurrent.futures
import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import grpc

from tilewise import errors
from tilewise._transport.connection import Connection
from tilewise._transport.progress import POLL_SECONDS
from tilewise._transport.shield import shielded


class Streams[Work]:
    """Shares out `work` among a thread for each stream. One failure, or Ctrl-C, stops them all."""

    def __init__(self, connection: Connection, work: Iterable[Work]) -> None:
        self._connection = connection
        self._work = iter(work)
        self._work_lock = threading.Lock()
        self._calls: set[Any] = set()
        self._stopped = False

    def take(self) -> Iterator[Work]:
        """Yields the items that no other stream has taken."""
        while not self._stopped:
            with self._work_lock:
                item = next(self._work, None)
            if item is None:
                return
            yield item

    @contextlib.contextmanager
    def guard(self, call: Any) -> Iterator[None]:
        """Cancels a gRPC call when the block ends or the transfer stops; translates its errors."""
        self._calls.add(call)
        try:
            if self._stopped:
                raise errors.CancelledError("the transfer was stopped")
            yield
        except grpc.RpcError as error:
            raise self._connection.translate(error) from None
        finally:
            self._calls.discard(call)
            call.cancel()

    def run(self, stream: Callable[[int], None], count: int, poll: Callable[[], None]) -> None:
        """Calls `stream(i)` for each i below `count`, and `poll` now and then on this thread."""
        if count == 1:
            try:
                return shielded(lambda: stream(0))
            finally:
                self._stop()
        with concurrent.futures.ThreadPoolExecutor(count, "tilewise-stream") as threads:
            try:
                running = {threads.submit(stream, index) for index in range(count)}
                while running:
                    done, running = concurrent.futures.wait(
                        running, POLL_SECONDS, concurrent.futures.FIRST_EXCEPTION
                    )
                    for future in done:
                        future.result()
                    poll()
            finally:
                self._stop()

    def _stop(self) -> None:
        self._stopped = True
        for call in self._calls.copy():
            shielded(call.cancel)
