"""The thread that acts for a program that is busy elsewhere."""

import contextlib
import queue
import threading
import time
import weakref
from collections.abc import Callable

_TICK_SECONDS = 0.002


class Timer:
    """Calls a method shortly after each `wake`, and after the seconds that it last returned.

    The thread ends when the method returns None or its object goes. `wake` takes no lock and runs
    no Python code. Who calls it often may first test and clear `asleep`.
    """

    def __init__(self, method: Callable[[], float | None]) -> None:
        self.asleep = True
        self._signals: queue.SimpleQueue[object] = queue.SimpleQueue()
        self.wake: Callable[[object], None] = self._signals.put
        self._method = weakref.WeakMethod(method, self.wake)
        threading.Thread(target=self._run, name="tilewise-timer", daemon=True).start()

    def _run(self) -> None:
        self._signals.get()
        while (pause := self._tick()) is not None:
            with contextlib.suppress(queue.Empty):
                self._signals.get(timeout=pause)

    def _tick(self) -> float | None:
        time.sleep(_TICK_SECONDS)
        while not self._signals.empty():
            self._signals.get()
        self.asleep = True
        method = self._method()
        return None if method is None else method()
