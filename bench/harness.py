"""What every benchmark shares: options, interleaved timing, peer programs and the result table.

A benchmark is a module of this folder with `run(options: Options) -> Iterator[Row]`.
"""

import dataclasses
import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

# Idle OpenBLAS threads spin for about 0.1 s and would slow the next contender.
PAUSE_SECONDS = 0.15
# A step shorter than this is timed as several pipelined ones; call latency has its own row.
SHORT_STEP_SECONDS = 0.05
PIPELINED_STEPS = 10
# A call that takes longer has one turn.
LONG_SECONDS = 1.0

Timer = Callable[[], float]
"""Does the work once and returns the seconds that it took."""


@dataclasses.dataclass(frozen=True)
class Options:
    device: Literal["cpu", "cuda"] = "cpu"
    quick: bool = False  # small sizes, to check that the benchmark itself works
    repeats: int = 3
    only: str = ""

    @property
    def cores(self) -> int:
        return len(os.sched_getaffinity(0))

    def wants(self, work: str) -> bool:
        return re.search(self.only, work) is not None


class Point(NamedTuple):
    """Puts a row's value, and its peer's, on a curve of one of plots.py's figures."""

    figure: str
    curve: str
    x: float


@dataclasses.dataclass(frozen=True)
class Row:
    """One comparison. The ratio is ours over the peer's, or ours alone if there is no peer."""

    work: str
    unit: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    note: str = ""
    point: Point | None = None

    @property
    def ratio(self) -> float:
        return self.ours if self.theirs is None else self.ours / self.theirs

    @property
    def target(self) -> str:
        bounds = {"≥": self.at_least, "≤": self.at_most}
        return " and ".join(
            f"{sign} {bound}" for sign, bound in bounds.items() if bound is not None
        )

    @property
    def met(self) -> bool:
        return (self.at_least is None or self.ratio >= self.at_least) and (
            self.at_most is None or self.ratio <= self.at_most
        )

    def __str__(self) -> str:
        line = f"{self.work}: {self.ours:.4g} {self.unit}"
        if self.theirs is not None:
            line += f"; {self.peer} {self.theirs:.4g}; ratio {self.ratio:.3f}"
        if self.target:
            line += f" (target {self.target}: {'met' if self.met else 'MISSED'})"
        return f"{line} [{self.note}]" if self.note else line


def timed(work: Callable[[], object]) -> Timer:
    def timer() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return timer


class Pending(Protocol):
    def wait(self) -> object: ...


def timed_step(submit: Callable[[], Pending]) -> Timer:
    """Times a step on resident operands as the client sees it. Runs it twice now, to warm up."""
    once = timed(lambda: submit().wait())
    if once() >= 20 * SHORT_STEP_SECONDS or once() >= SHORT_STEP_SECONDS:
        return once

    def pipeline() -> None:
        for _ in range(PIPELINED_STEPS - 1):
            submit()
        submit().wait()

    pipeline()
    return lambda: timed(pipeline)() / PIPELINED_STEPS


def seconds_of(timer: Timer, options: Options) -> float:
    """The median after a warm-up, or the one turn of a long call."""
    first = timer()
    if first >= LONG_SECONDS:
        return first
    return statistics.median(timer() for _ in range(options.repeats))


def interleave(timers: Mapping[str, Timer], repeats: int) -> dict[str, float]:
    """Each contender's median seconds. They take turns, because a machine's speed drifts."""
    samples: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(repeats):
        for name, timer in timers.items():
            time.sleep(PAUSE_SECONDS)
            samples[name].append(timer())
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def rate_row(
    options: Options,
    work: str,
    flops: float,
    ours: Timer,
    peers: Mapping[str, Timer],
    target: float | None = None,
) -> Row:
    """Compares our flop rate with that of the fastest peer."""
    unit, scale = ("TFLOP/s", 1e12) if options.device == "cuda" else ("GFLOP/s", 1e9)
    seconds = interleave({"ours": ours, **peers}, options.repeats)
    best = min(peers, key=seconds.__getitem__)
    mine, theirs = (flops / scale / seconds[who] for who in ("ours", best))
    return Row(work, unit, mine, best, theirs, at_least=target)


def run_program(*command: object, ranks: int = 0, **environment: str) -> list[dict[str, Any]]:
    """Runs a benchmark program from PATH, on MPI ranks if asked, and returns its JSON lines."""
    launcher = [Path(__file__).parents[1] / "tools/mpirun.sh", ranks] if ranks else []
    words = [str(word) for word in (*launcher, *command)]
    output = subprocess.check_output(words, text=True, env=os.environ | environment)
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]
