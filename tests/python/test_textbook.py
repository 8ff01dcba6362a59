"""Twelve plain NumPy programs run on handles, with only the upload of their data added.

They were written without regard to what the pool supports. Mend the SDK, never a program.
"""

import runpy
from pathlib import Path

import numpy as np
import pytest

import tilewise as tw

RUNNER = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "run_textbook.py"))
PATHS = [*RUNNER["PROGRAMS"].values(), *sorted(Path(__file__).with_name("textbook").glob("*.py"))]
# These fill or index arrays of their own with handles, which asks for so many elements at most.
LARGEST_DOWNLOADS = {"k_means": 90, "kalman_filter": 4, "truss": 16}


def test_there_are_twelve():
    assert len(PATHS) == 12


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_gives_numpys_results(s, path, monkeypatch):
    sizes, download = [], tw.Matrix.numpy
    with monkeypatch.context() as patch:
        patch.setattr(tw.Matrix, "numpy", lambda m: sizes.append(m.size) or download(m))
        results = RUNNER["run"](path, s)
    assert max(sizes, default=1) <= LARGEST_DOWNLOADS.get(path.stem, 1)
    assert any(isinstance(result, tw.Matrix) for result in results)

    expected = RUNNER["run"](path)
    for found, wanted in zip(map(np.asarray, results), map(np.asarray, expected), strict=True):
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
    assert RUNNER["error"](results, expected) < 1e-9
