"""Rewrites the tables at the end of docs/numpy.md from what the Python SDK has."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

import tilewise as tw
from tilewise._graph.elementwise import FUNCTIONS
from tilewise._matrix import dispatch
from tilewise._numpy import inspection, ufuncs

PAGE = Path(__file__).parents[1] / "docs" / "numpy.md"
MARK = "<!-- From here on, `./dev env python tools/supported.py` writes this page. -->\n"


def page() -> str:
    """The page as it should be."""
    return PAGE.read_text().partition(MARK)[0] + MARK + _tables()


def _tables() -> str:
    xp, entered = tw.array_api, dispatch.IMPLEMENTATIONS
    functions = _names(np, entered)
    all_ufuncs = [*(f for name, f in FUNCTIONS.items() if f.__name__ == name), *entered]
    ufunc_names = {
        name for name in _names(np, all_ufuncs) if isinstance(getattr(np, name), np.ufunc)
    }
    creators, downloads = _names(np, dispatch.CREATORS), _names(np, inspection.DOWNLOADS)
    rows = {
        "NumPy's functions": functions - ufunc_names - creators - downloads,
        "With `like=a`": creators,
        "That download": downloads,
        "`numpy.linalg`": _names(np.linalg, entered),
        "Ufuncs": ufunc_names,
        "With `reduce`, `accumulate` and `at`": ufuncs.ASSOCIATIVE,
        "`scipy.special`, for real numbers": ufuncs.SPECIAL,
        "A handle's attributes and methods": dir(tw.Matrix),
        "`xp`": [name for name in xp.__all__ if callable(getattr(xp, name))],
        "`xp.linalg`": xp.linalg.__all__,
    }
    lines = [f"| {title} | {_listed(names)} |\n" for title, names in rows.items()]
    return "\n| Group | Names |\n|---|---|\n" + "".join(lines)


def _names(module: object, functions: Iterable[object]) -> set[str]:
    """With all their aliases."""
    identities = set(map(id, functions))
    return {name for name, value in vars(module).items() if id(value) in identities}


def _listed(names: Iterable[str]) -> str:
    return " ".join(f"`{name}`" for name in sorted(names) if not name.startswith("_"))


if __name__ == "__main__":
    PAGE.write_text(page())
