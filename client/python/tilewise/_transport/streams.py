"""Runs the parallel streams of a transfer."""

import concurrent.futures
import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator

from tilewise import errors
from tilewise._transport.progress import POLL_SECONDS
from tilewise._transport.routes import Route, Routes
from tilewise._transport.shield import shielded


class Streams[Work]:
    """Shares out `work` among a thread for each stream. One failure, or Ctrl-C, stops them all."""

    def __init__(self, routes: Routes, work: Iterable[Work]) -> None:
        self._routes = routes
        self._work = iter(work)
        self._work_lock = threading.Lock()
        self._in_use: set[Route] = set()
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
    def route(self, stream: int) -> Iterator[Route]:
        """A route for the block, which is cancelled if the transfer stops."""
        with self._routes.lend(stream) as route:
            self._in_use.add(route)
            try:
                if self._stopped:
                    raise errors.CancelledError("the transfer was stopped")
                yield route
            finally:
                self._in_use.discard(route)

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
        for route in self._in_use.copy():
            shielded(route.cancel)
