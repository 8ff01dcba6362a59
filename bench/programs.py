"""What unchanged NumPy and scikit-learn programs run on: estimators, maps, reductions, indexing."""

from collections.abc import Iterator

import arrays
import estimators
import indexing
from harness import Options, Row


def run(options: Options) -> Iterator[Row]:
    yield from estimators.run(options)
    yield from arrays.run(options)
    yield from indexing.run(options)
