"""How a handle shows a stored matrix: slices, transposes and conjugates, with no data."""

import functools
import operator
from typing import Any, NamedTuple

from tilewise import errors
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
        """NumPy's basic indexing, as far as its result is a window."""
        first = [self.window.row, self.window.col]
        count = [self.window.rows, self.window.cols]
        axes: list[int | None] = []
        dimensions = enumerate(self.axes)
        for item in _expand(key, len(self.axes)):
            if item is None:
                axes.append(None)
                continue
            dimension, axis = next(dimensions)
            if isinstance(item, slice):
                start, count[axis] = _span(item, count[axis])
                axes.append(axis)
            else:
                start, count[axis] = _position(item, count[axis], dimension), 1
            first[axis] += start
        if len(axes) > 2:
            raise errors.IndexingError(f"the result would be {len(axes)}-D; a matrix is 1-D or 2-D")
        # A stored axis that the array does not show has length 1, so it can serve as a new one.
        hidden = (axis for axis in (0, 1) if axis not in axes)
        shown = tuple([next(hidden) if axis is None else axis for axis in axes])
        return View(Window(*first, *count), shown, self.conjugated)


def _expand(key: object, ndim: int) -> list[object]:
    """One item for each dimension, with any `None`s between them."""
    items: list[object] = list(key) if isinstance(key, tuple) else [key]
    ellipses = [position for position, item in enumerate(items) if item is ...]
    given = sum(item is not None for item in items) - len(ellipses)
    if given > ndim or len(ellipses) > 1:
        raise errors.IndexingError(f"too many indices for a {ndim}-D matrix")
    position = ellipses[0] if ellipses else len(items)
    items[position : position + 1] = [slice(None)] * (ndim - given)
    return items


def _span(item: slice, size: int) -> tuple[int, int]:
    if item.step not in (None, 1):
        raise errors.IndexingError(
            f"the slice has step {item.step}; a window of a resident matrix has step 1"
        )
    try:
        start, stop, _ = item.indices(size)
    except TypeError:
        raise errors.IndexingError(f"the bounds of {item} must be integers") from None
    return start, max(stop - start, 0)


def _position(item: Any, size: int, dimension: int) -> int:
    try:
        index = None if isinstance(item, bool) else operator.index(item)
    except TypeError:
        index = None
    if index is None:
        raise errors.IndexingError(
            f"a resident matrix is indexed by integers and slices, not by {type(item).__name__}"
        )
    if not -size <= index < size:
        raise errors.IndexingError(
            f"index {index} is out of range for axis {dimension}, of size {size}"
        )
    return index % size
