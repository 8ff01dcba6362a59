"""Keeps Ctrl-C out of gRPC's code.

Python raises `KeyboardInterrupt` on the main thread, at any point. Inside gRPC, that can leave a
channel's lock held for ever, and every other thread that uses the channel then hangs. So the main
thread hands its calls to a helper thread, and is interrupted only while it waits for that.
"""

import os
import queue
import threading
from collections.abc import Callable
from typing import Any


class _Helper:
    def __init__(self) -> None:
        self.task: Callable[[], Any] | None = None
        self.results: list[Any] = []
        self.errors: list[BaseException] = []
        self.start: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self.done: queue.SimpleQueue[None] = queue.SimpleQueue()
        threading.Thread(target=self._run, name="tilewise-call", daemon=True).start()

    def _run(self) -> None:
        # Keeps no reference once it says `done`, so that dropped handles are freed at once.
        while self.start.get() and self.task:
            try:
                self.results.append(self.task())
            except BaseException as error:
                self.errors.append(error)
            self.task = None
            self.done.put(None)


_idle: list[_Helper] = []
if os.name == "posix":
    os.register_at_fork(after_in_child=_idle.clear)


def shielded[T](task: Callable[[], T]) -> T:
    """Returns `task()`. After Ctrl-C, the task goes on and its result is dropped."""
    if threading.current_thread() is not threading.main_thread():
        return task()
    helper = _idle.pop() if _idle else _Helper()
    try:
        helper.task = task
        helper.start.put(True)
        helper.done.get()
    except BaseException:
        helper.start.put(False)
        del helper  # A notebook keeps the traceback, and with it this frame.
        raise
    _idle.append(helper)
    if helper.errors:
        raise helper.errors.pop()
    result: T = helper.results.pop()
    return result
