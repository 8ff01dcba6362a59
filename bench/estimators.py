"""scikit-learn's fits on handles, beside the same code on PyTorch (a GPU) or NumPy (a CPU)."""

import functools
import importlib
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import contenders
import tilewise as tw
from contenders import Contender
from harness import Options, Row, Timer, interleave, timed

_TOLERANCE = 1e-7


class Case(NamedTuple):
    estimator: str
    arguments: dict[str, object]
    fitted: str  # The attribute that is waited for and compared.
    has_target: bool = True

    @property
    def name(self) -> str:
        arguments = ", ".join(f"{key}={value!r}" for key, value in self.arguments.items())
        return f"{self.estimator.rpartition('.')[2]}({arguments})"


_CASES = [
    Case("decomposition.PCA", {"n_components": 20}, "explained_variance_"),
    Case("linear_model.Ridge", {"solver": "svd"}, "coef_"),
]
# scikit-learn gives NumPy's arrays alone its Cholesky solver, and all others the SVD.
_CPU_CASES = [*_CASES, Case("linear_model.Ridge", {}, "coef_", has_target=False)]


def run(options: Options) -> Iterator[Row]:
    gpu = options.device == "cuda"
    rows, cols = (10_000, 50) if options.quick else (10**6, 1000) if gpu else (200_000, 500)
    works = {
        f"{'GPU' if gpu else 'CPU'} {case.name}.fit, {rows}×{cols}": case
        for case in (_CASES if gpu else _CPU_CASES)
    }
    if not (works := {work: case for work, case in works.items() if options.wants(work)}):
        return
    os.environ["SCIPY_ARRAY_API"] = "1"  # scikit-learn does not dispatch without it.
    peer = contenders.pytorch() if gpu else contenders.NUMPY
    with tw.local(device="cuda" if gpu else "cpu") as session:
        sides = [contenders.on_pool(session), peer]
        samples = [_samples(side, rows, cols) for side in sides]
        for work, case in works.items():
            fits = [
                functools.partial(_fit, case, *each) for each in zip(sides, samples, strict=True)
            ]
            ours, theirs = _compare(work, fits, options)
            target = (1.2 if gpu else 1.0) if case.has_target else None
            note = f"{ours * 1e3:.4g} ms"
            yield Row(work, "fits/s", 1 / ours, peer.name, 1 / theirs, at_least=target, note=note)


def _samples(side: Contender, rows: int, cols: int) -> tuple[Any, Any]:
    """Waves at random times, which every side makes on its own device to the same values."""
    times = side.put(np.random.default_rng(0).uniform(0, 2 * np.pi, rows))
    frequencies = side.put(np.arange(1.0, cols + 1))
    x = side.xp.sin(times[:, None] * frequencies) * side.put(np.linspace(1, 10, cols))
    return x, x @ side.put(np.cos(np.arange(cols))) + times


def _fit(case: Case, side: Contender, samples: tuple[Any, Any]) -> Any:
    module, _, name = f"sklearn.{case.estimator}".rpartition(".")
    estimator = getattr(importlib.import_module(module), name)(**case.arguments)
    dispatches = side is not contenders.NUMPY
    with (
        importlib.import_module("sklearn").config_context(array_api_dispatch=dispatches),
        warnings.catch_warnings(action="ignore", category=UserWarning),
    ):
        return side.get(getattr(estimator.fit(*samples), case.fitted))


def _compare(work: str, fits: Sequence[Callable[[], Any]], options: Options) -> list[float]:
    """Each fit's seconds. A first run warms each up, and their results must agree."""
    ours, theirs = (fit() for fit in fits)
    if not (error := np.linalg.norm(ours - theirs)) <= _TOLERANCE * np.linalg.norm(theirs):
        raise RuntimeError(f"{work}: the results differ by {error}")
    timers: dict[str, Timer] = {"ours": timed(fits[0]), "peer": timed(fits[1])}
    return list(interleave(timers, options.repeats).values())
