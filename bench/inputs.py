"""Benchmark operands."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PARTS = 16


def random_matrix(rows: int, cols: int, dtype: str = "float64") -> NDArray[Any]:
    """Seeded normal entries in column-major order. Zeros would run faster than real data does."""
    matrix = np.empty((rows, cols), dtype, order="F")
    reals = matrix.reshape(-1, order="F").view(matrix.real.dtype)

    def fill(seed: int, part: NDArray[Any]) -> None:
        np.random.default_rng(seed).standard_normal(dtype=part.dtype, out=part)

    with ThreadPoolExecutor() as threads:
        list(threads.map(fill, range(_PARTS), np.array_split(reals, _PARTS)))
    return matrix
