"""How a handle shows a stored matrix: slices, transposes and conjugates, with no data."""

import functools
from typing import Any, NamedTuple

from tilewise._transport.elements import check_dimensions
from tilewise._transport.window import Window


class View(NamedTuple):
    """A window of a stored matrix, seen as an array.

    `axes` has the stored axis behind each dimension of the array: (0, 1) for the matrix as it is,
    (1, 0) for its transpose, (0,) for a column, (1,) for a row, and () for one element.
    """

    window: Window
    axes: tuple[int, ...]
    conjugated: bool = False

    @staticmethod
    @functools.lru_cache(1024)
    def whole(shape: tuple[int, ...], is_row: bool) -> "View":
        if is_row:
            return View(Window(0, 0, 1, *shape), (1,))
        return View(Window(0, 0, *(*shape, 1, 1)[:2]), (0, 1)[: len(shape)])

    @property
    def shape(self) -> tuple[int, ...]:
        sizes = self.window[2:]
        return tuple([sizes[axis] for axis in self.axes])

    @property
    def transposed(self) -> bool:
        """Whether the array, with a vector taken as a column, is the transpose of the window."""
        return self.axes[:1] == (1,)

    def transpose(self) -> "View":
        return View(self.window, self.axes[::-1], self.conjugated)

    def conjugate(self) -> "View":
        return View(self.window, self.axes, not self.conjugated)

    def as_2d(self) -> "View":
        """A vector as one column."""
        return View(self.window, (1, 0) if self.transposed else (0, 1), self.conjugated)

    def select(self, key: object) -> "View":
        """NumPy's basic indexing, for keys that are in range and whose result is a window."""
        first = [self.window.row, self.window.col]
        count = [self.window.rows, self.window.cols]
        axes: list[int | None] = []
        own_axes = iter(self.axes)
        for item in _expand(key, len(self.axes)):
            if item is None:
                axes.append(None)
                continue
            axis = next(own_axes)
            if isinstance(item, slice):
                span = range(count[axis])[item]
                start, count[axis] = span.start, len(span)
                axes.append(axis)
            else:
                start, count[axis] = range(count[axis])[item], 1
            first[axis] += start
        check_dimensions("the result", len(axes))
        # A stored axis that the array does not show has length 1, so it can serve as a new one.
        hidden = (axis for axis in (0, 1) if axis not in axes)
        shown = tuple([next(hidden) if axis is None else axis for axis in axes])
        return View(Window(*first, *count), shown, self.conjugated)


def _expand(key: object, ndim: int) -> list[Any]:
    """One item for each dimension, with any `None`s between them."""
    items: list[object] = list(key) if isinstance(key, tuple) else [key]
    given = sum(item is not None and item is not ... for item in items)
    position = items.index(...) if ... in items else len(items)
    items[position : position + 1] = [slice(None)] * (ndim - given)
    return items
