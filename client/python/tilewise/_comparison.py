"""What `==`, `<` and `in` mean for handles. None of them answers by identity."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from tilewise import errors
from tilewise._elements import as_array

if TYPE_CHECKING:
    from tilewise._matrix import Matrix


class ComparedByValue:
    """A base of `Matrix` alone. A comparison of single elements waits and downloads them."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return self._compare(operator.eq, other)

    def __ne__(self, other: object) -> bool:
        return self._compare(operator.ne, other)

    def __lt__(self, other: object) -> bool:
        return self._compare(operator.lt, other)

    def __le__(self, other: object) -> bool:
        return self._compare(operator.le, other)

    def __gt__(self, other: object) -> bool:
        return self._compare(operator.gt, other)

    def __ge__(self, other: object) -> bool:
        return self._compare(operator.ge, other)

    def __contains__(self, value: object) -> bool:
        return self == value

    def __hash__(self) -> int:
        # `total in {15, 16}` would be False whatever its value.
        if cast("Matrix", self).size == 1:
            raise errors.ElementTypeError(
                "a handle on a single number is not hashable; use float(handle) as the key for its "
                "value, or id(handle) for the handle"
            )
        return object.__hash__(self)

    def _compare(self, relation: Callable[[Any, Any], Any], other: object) -> bool:
        if not _may_hold_numbers(other):
            return NotImplemented  # type: ignore[no-any-return]
        sides: list[Any] = [
            side if isinstance(side, ComparedByValue | numbers.Number) else as_array(other)
            for side in (self, other)
        ]
        if any(getattr(side, "size", 1) != 1 for side in sides):
            left, right = (getattr(side, "shape", ()) for side in sides)
            raise errors.ElementTypeError(
                f"the pool cannot compare shapes {left} and {right} element by element; download "
                "with .numpy() and compare the arrays, or compare one number, such as "
                "(a - b).norm(). Use `is` to tell handles apart"
            )
        values = [np.asarray(side) if isinstance(side, ComparedByValue) else side for side in sides]
        if relation not in (operator.eq, operator.ne) and any(map(np.iscomplexobj, values)):
            raise errors.ElementTypeError("complex numbers have no order; compare .real or abs()")
        return bool(relation(*values))


class Incomparable:
    """A base of the objects that hold matrices, whose values `==` cannot compare."""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Incomparable) and not _may_hold_numbers(other):
            return NotImplemented
        raise errors.ElementTypeError(
            f"a {type(self).__name__} cannot be compared; download its matrices or results with "
            ".numpy() and compare the arrays, or use `is` to tell objects apart"
        )

    __hash__ = object.__hash__


def _may_hold_numbers(value: object) -> bool:
    """Anything else, such as None or text, equals no matrix."""
    if isinstance(value, str | bytes):
        return False
    return isinstance(value, numbers.Number | Sequence) or any(
        hasattr(value, name) for name in ("shape", "__array__")
    )
