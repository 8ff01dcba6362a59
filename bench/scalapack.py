"""Times ScaLAPACK through peers/scalapack.cc, at its best grid and block size."""

import dataclasses
from collections.abc import Callable, Sequence

from harness import Timer, run_program

BLOCKS = (32, 64, 128, 256, 512)


@dataclasses.dataclass(frozen=True)
class Setting:
    rows: int
    cols: int
    block: int

    def __str__(self) -> str:
        return f"{self.rows}×{self.cols} grid, block {self.block}"


def timer(setting: Setting, *work: object) -> Timer:
    """`work` is the program's arguments: ROUTINE TYPE MODE M N K."""
    command = ("scalapack-peer", setting.rows, setting.cols, setting.block, *work)
    return lambda: float(run_program(*command, ranks=setting.rows * setting.cols)[0]["seconds"])


def tune(ranks: int, *work: object) -> Setting:
    return fastest_setting(ranks, lambda setting: timer(setting, *work), BLOCKS)


def peers(ranks: int, routine: str, modes: Sequence[str], n: int, k: int) -> dict[str, Timer]:
    """A tuned timer for each mode of a routine on a float64 matrix of order n, by its name."""
    timers = {}
    for mode in modes:
        work = routine, "float64", mode, n, n, k
        setting = tune(ranks, *work)
        timers[f"ScaLAPACK {routine} {mode} ({setting})"] = timer(setting, *work)
    return timers


def fastest_setting(
    ranks: int, timer_of: Callable[[Setting], Timer], blocks: Sequence[int]
) -> Setting:
    """Tries every grid at the middle block size, then every block size on the best grid."""
    seconds: dict[Setting, float] = {}

    def fastest(settings: list[Setting]) -> Setting:
        for setting in settings:
            if setting not in seconds:
                seconds[setting] = timer_of(setting)()
        return min(seconds, key=seconds.__getitem__)

    middle = blocks[len(blocks) // 2]
    grid = fastest([Setting(p, ranks // p, middle) for p in range(1, ranks + 1) if ranks % p == 0])
    fastest([dataclasses.replace(grid, block=block) for block in blocks])
    # One slow sample must not cost the peer its best setting.
    for setting in sorted(seconds, key=seconds.__getitem__)[:3]:
        seconds[setting] = min(seconds[setting], timer_of(setting)())
    return fastest([])
