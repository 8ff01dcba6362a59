"""The operations that keep whole algorithms on the pool."""

from collections.abc import Iterator

import purification
import svd
import triangles
import verify
from harness import Options, Row


def run(options: Options) -> Iterator[Row]:
    yield from triangles.run(options)
    yield from verify.run(options)
    yield from purification.run(options)
    yield from svd.run(options)
