"""Rectangles of a matrix."""

from collections.abc import Iterator
from typing import NamedTuple, Self

from tilewise.formats.base import tiles
from tilewise.v1.matrix_pb2 import Rect


class Window(NamedTuple):
    row: int
    col: int
    rows: int
    cols: int

    @classmethod
    def of(cls, rect: Rect) -> Self:
        return cls(rect.row, rect.col, rect.rows, rect.cols)

    def message(self) -> Rect:
        return Rect(row=self.row, col=self.col, rows=self.rows, cols=self.cols)

    @property
    def size(self) -> int:
        return self.rows * self.cols

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.row, self.row + self.rows), slice(self.col, self.col + self.cols)

    def transposed(self) -> "Window":
        return Window(self.col, self.row, self.cols, self.rows)

    def within(self, parent: "Window") -> "Window":
        """This part of `parent`, in the coordinates that `parent` itself is given in."""
        return Window(parent.row + self.row, parent.col + self.col, self.rows, self.cols)

    def without(self, other: "Window") -> list["Window"]:
        """Disjoint rectangles that cover what `other` leaves of this one."""
        end_row, end_col = self.row + self.rows, self.col + self.cols
        top, bottom = max(self.row, other.row), min(end_row, other.row + other.rows)
        left, right = max(self.col, other.col), min(end_col, other.col + other.cols)
        if top >= bottom or left >= right:
            return [self]
        parts = (
            Window(self.row, self.col, top - self.row, self.cols),
            Window(top, self.col, bottom - top, left - self.col),
            Window(top, right, bottom - top, end_col - right),
            Window(bottom, self.col, end_row - bottom, self.cols),
        )
        return [part for part in parts if part.size]


def cut(shape: tuple[int, ...], elements: int, column_major: bool) -> Iterator[Window]:
    """Covers a matrix with pieces of at most `elements`, which are long in its own order."""
    return map(Window._make, tiles(shape, elements, column_major))
