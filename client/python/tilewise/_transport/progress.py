"""A progress bar for work that turns out to be long."""

import sys
import time
from typing import Any, Self

# How often a waiting caller looks at the work's progress.
POLL_SECONDS = 0.2
_DELAY_SECONDS = 1.0
_SHARE_FORMAT = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"


class Progress:
    """Counts bytes up to `total`, or without one, a share from 0 to 1. For one thread.

    Nothing is shown for quick work, or anywhere but on a terminal or in a notebook.
    """

    def __init__(self, label: str, total: int | None = None) -> None:
        self._label = label
        self._total = total
        self._start = time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def show(self, done: float, stage: str = "") -> None:
        if self._bar is not None:
            self._bar.set_postfix_str(stage, refresh=False)
            self._bar.update(done - self._bar.n)
        elif time.monotonic() - self._start >= _DELAY_SECONDS and _is_watched():
            from tqdm.auto import tqdm  # Slow to import, and seldom needed.

            self._bar = tqdm(
                desc=self._label,
                total=self._total or 1,
                initial=done,
                postfix=stage,
                unit="B",
                unit_scale=True,
                bar_format=None if self._total else _SHARE_FORMAT,
                miniters=0,
                leave=False,
            )


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
