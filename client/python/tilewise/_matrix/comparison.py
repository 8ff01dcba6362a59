"""What `==` may be asked to compare. It never answers by identity where it could by value."""

import numbers
from collections.abc import Sequence

from tilewise import errors


class Incomparable:
    """A base of the objects that hold matrices, whose values `==` cannot compare."""

    def __eq__(self, other: object) -> bool:
        return refuse_comparison(self, other)

    __hash__ = object.__hash__


def refuse_comparison(holder: object, other: object) -> bool:
    if not isinstance(other, Incomparable) and not may_hold_numbers(other):
        return NotImplemented  # type: ignore[no-any-return]
    raise errors.ElementTypeError(
        f"a {type(holder).__name__} cannot be compared; download its matrices or results with "
        ".numpy() and compare the arrays, or use `is` to tell objects apart"
    )


def may_hold_numbers(value: object) -> bool:
    """Anything else, such as None or text, equals no matrix."""
    if isinstance(value, str | bytes):
        return False
    return isinstance(value, numbers.Number | Sequence) or any(
        hasattr(value, name) for name in ("shape", "__array__")
    )
