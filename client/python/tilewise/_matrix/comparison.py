"""What `==`, `<` and `in` mean for handles. None of them answers by identity."""

import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tilewise import errors
from tilewise._graph.node import Node
from tilewise._graph.transfer import download

RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}


def compare_numbers(relation: str, sides: Sequence[Any]) -> bool:
    """Compares single elements, which it waits for and downloads."""
    values = [download(side) if isinstance(side, Node) else side for side in sides]
    if relation not in ("equal", "not_equal") and any(map(np.iscomplexobj, values)):
        raise errors.ElementTypeError("complex numbers have no order; compare .real or abs()")
    return bool(RELATIONS[relation](*values))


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
