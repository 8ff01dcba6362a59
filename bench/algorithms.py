"""The operations that keep whole algorithms on the pool."""

from collections.abc import Iterator

import arrays
import cholesky
from harness import Options, Row


def run(options: Options) -> Iterator[Row]:
    yield from arrays.run(options)
    yield from cholesky.run(options)
