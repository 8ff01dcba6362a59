"""What `==`, `<` and `in` mean for handles. None of them answers by identity."""

import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tilewise import errors
from tilewise._graph.node import Node
from tilewise._graph.transfer import download
from tilewise._transport.elements import as_array


def compare(relation: Callable[[Any, Any], Any], node: Node, other: object) -> bool:
    """Compares single elements, which it waits for and downloads."""
    if not _may_hold_numbers(other):
        return NotImplemented  # type: ignore[no-any-return]
    sides: list[Any] = [
        node,
        other if isinstance(other, Node | numbers.Number) else as_array(other),
    ]
    if any(getattr(side, "size", 1) != 1 for side in sides):
        left, right = (getattr(side, "shape", ()) for side in sides)
        raise errors.ElementTypeError(
            f"the pool cannot compare shapes {left} and {right} element by element; download "
            "with .numpy() and compare the arrays, or compare one number, such as "
            "(a - b).norm(). Use `is` to tell handles apart"
        )
    values = [download(side) if isinstance(side, Node) else side for side in sides]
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
