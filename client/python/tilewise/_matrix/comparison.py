"""What `==` may be asked to compare. It never answers by identity where it could by value."""

import numbers
from collections.abc import Sequence

from tilewise import errors


class Incomparable:
    """A base of the objects that hold matrices, whose values `==` cannot compare."""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Incomparable) and not may_hold_numbers(other):
            return NotImplemented
        raise errors.ElementTypeError(
            f"a {type(self).__name__} cannot be compared; download its matrices or results with "
            ".numpy() and compare the arrays, or use `is` to tell objects apart"
        )

    __ne__ = __eq__
    __hash__ = object.__hash__


def incomparable[T](kind: type[T]) -> type[T]:
    """Gives those methods to a named tuple, which can have no base."""
    for method in "__eq__", "__ne__", "__hash__":
        setattr(kind, method, getattr(Incomparable, method))
    return kind


def may_hold_numbers(value: object) -> bool:
    """Anything else, such as None or text, equals no matrix."""
    if isinstance(value, str | bytes):
        return False
    return isinstance(value, numbers.Number | Sequence) or any(
        hasattr(value, name) for name in ("shape", "__array__")
    )
