"""Rewrites the tables and figures of docs/performance.md from the current results."""

import re
from pathlib import Path

import plots
from results import Result

_PAGE = Path(__file__).parents[1] / "docs/performance.md"
# A table stands between `<!-- table: BENCHMARK... -->` and `<!-- end -->`.
_TABLE = re.compile(r"(<!-- table: ([\w ]+) -->\n).*?(<!-- end -->)", re.DOTALL)
# Their figures say it all.
_ONLY_PLOTTED = ("traffic", "roofline")


def write(results: list[Result]) -> None:
    def table(match: re.Match[str]) -> str:
        lines = ["| Work | On | Tilewise | Peer | Ratio | Target |", "|---" * 6 + "|"]
        for name in match[2].split():
            lines += [
                _line(result)
                for result in sorted(results, key=_place)
                if result.benchmark == name
                and not (result.row.point and result.row.point.figure in _ONLY_PLOTTED)
            ]
        return match[1] + "\n".join(lines) + "\n" + match[3]

    _PAGE.write_text(_TABLE.sub(table, _PAGE.read_text()))
    plots.draw(results, _PAGE.with_name("figures"))


def _place(result: Result) -> tuple[bool, str, str]:
    """GPUs come first, and numbers in a name count by their value."""
    work = re.sub(r"\d+", lambda digits: digits[0].zfill(12), result.row.work)
    return result.machine.endswith("cores"), result.machine, work


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def _line(result: Result) -> str:
    row = result.row
    cells = [
        f"{row.work} ({row.note})" if row.note else row.work,
        result.machine,
        f"{_number(row.ours)} {row.unit}",
        "" if row.theirs is None else f"{row.peer}: {_number(row.theirs)}",
        "" if row.theirs is None else _number(row.ratio),
        row.target if row.met else f"{row.target}, **missed**",
    ]
    return f"| {' | '.join(cells)} |"
