"""Measured rows as JSON lines, and the current ones that the manual is made from."""

import dataclasses
import json
from collections.abc import Iterable
from pathlib import Path

from harness import Point, Row

CURRENT = Path(__file__).with_name("results.jsonl")


@dataclasses.dataclass(frozen=True)
class Result:
    benchmark: str
    machine: str  # a GPU's name or a number of cores
    row: Row

    def line(self) -> str:
        fields = {
            key: value
            for key, value in dataclasses.asdict(self.row).items()
            if value not in ("", None)
        }
        labels = {"benchmark": self.benchmark, "machine": self.machine}
        return json.dumps(labels | fields, ensure_ascii=False) + "\n"

    @classmethod
    def parse(cls, line: str) -> "Result":
        fields = json.loads(line)
        benchmark, machine = fields.pop("benchmark"), fields.pop("machine")
        point = Point(*fields.pop("point")) if "point" in fields else None
        return cls(benchmark, machine, Row(**fields, point=point))


def read(path: Path) -> list[Result]:
    return [Result.parse(line) for line in path.read_text().splitlines()]


def record(measured: Iterable[Result]) -> list[Result]:
    """Replaces the current rows of the same work on the same kind of machine, and returns all."""
    current = {}
    for result in [*read(CURRENT), *measured]:
        kind = result.machine if result.machine.endswith("cores") else "GPU"
        current[result.benchmark, kind, result.row.work, result.row.peer.split(" ")[0]] = result
    CURRENT.write_text("".join(result.line() for result in current.values()))
    return list(current.values())
