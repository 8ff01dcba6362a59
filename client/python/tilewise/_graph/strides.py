"""Which elements of an array a view shows, described as NumPy describes it."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from tilewise._graph.operations import Shape


class Strides(NamedTuple):
    """Element (i, j) is number offset + i·steps[0] + j·steps[1] of the array, row after row."""

    offset: int
    shape: Shape
    steps: tuple[int, ...]

    @staticmethod
    @functools.lru_cache(1024)
    def whole(shape: Shape) -> Strides:
        return Strides(0, shape, (*shape[1:], 1)[: len(shape)])

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_contiguous(self) -> bool:
        line = self.reshape((self.size,))
        return line is not None and (line.steps == (1,) or self.size < 2)

    def transpose(self) -> Strides:
        return Strides(self.offset, self.shape[::-1], self.steps[::-1])

    def select(self, items: Sequence[int | range | None]) -> Strides:
        """Basic indexing, with an item in range for each axis, and `None` for each new one."""
        offset = self.offset
        shape: Shape = ()
        steps: tuple[int, ...] = ()
        own_steps = iter(self.steps)
        for item in items:
            if item is None:
                shape, steps = (*shape, 1), (*steps, 0)
            elif isinstance(item, range):
                step = next(own_steps)
                offset += item.start * step
                shape, steps = (*shape, len(item)), (*steps, item.step * step)
            else:
                offset += item * next(own_steps)
        return Strides(offset, shape, steps)

    def reshape(self, shape: Shape) -> Strides | None:
        """None where NumPy has to copy."""
        long = [pair for pair in zip(self.shape, self.steps, strict=True) if pair[0] != 1]
        if len(long) == 2 and self.size and long[0][1] != long[1][0] * long[1][1]:
            return self if shape == self.shape else None
        step = long[-1][1] if long else 1
        steps = tuple([step * each for each in Strides.whole(shape).steps])
        return Strides(self.offset, shape, steps)

    def broadcast(self, shape: Shape) -> Strides:
        steps = [step * (size != 1) for size, step in zip(self.shape, self.steps, strict=True)]
        return Strides(self.offset, shape, (*[0] * (len(shape) - len(steps)), *steps))

    def diagonal(self, offset: int) -> Strides:
        (rows, cols), (down, across) = self.shape, self.steps
        row, col = max(-offset, 0), max(offset, 0)
        size = max(min(rows - row, cols - col), 0)
        return Strides(self.offset + row * down + col * across, (size,), (down + across,))
