"""Runs a plain NumPy program of textbook/ on arrays and then on a pool, and compares the results.

The program knows nothing of Tilewise. All that changes is that its data is uploaded.
"""

import argparse
import runpy
import sys
from pathlib import Path
from typing import Any

import numpy as np

import tilewise as tw

PROGRAMS = {path.stem: path for path in sorted(Path(__file__).with_name("textbook").glob("*.py"))}


def run(path: Path, session: tw.Session | None = None) -> tuple[Any, ...]:
    """The file has `make_data`, and a function of its own name that takes that data."""
    program = runpy.run_path(str(path))
    data = program["make_data"]()
    if session is not None:
        data = [tw.array_api.asarray(array, device=session) for array in data]
    return tuple(program[path.stem](*data))


def error(results: tuple[Any, ...], expected: tuple[Any, ...]) -> float:
    """The largest relative distance of a result from NumPy's."""
    pairs = [(np.asarray(x), np.asarray(y)) for x, y in zip(results, expected, strict=True)]
    return float(np.max([np.linalg.norm(x - y) / np.linalg.norm(y) for x, y in pairs]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", choices=PROGRAMS)
    parser.add_argument("--ranks", type=int, default=2)
    arguments = parser.parse_args()
    path = PROGRAMS[arguments.program]
    with tw.local(ranks=arguments.ranks) as s:
        distance = error(run(path, s), run(path))
    print(f"{distance:.1e} from NumPy")
    if not distance < 1e-9:
        sys.exit("the results differ")


if __name__ == "__main__":
    main()
