"""Python's operators on handles."""

import decimal
import fractions
import operator
from collections.abc import Callable
from typing import Any, Self

from tilewise import errors
from tilewise._graph.elementwise import apply, arithmetic, convert
from tilewise._graph.product import matmul
from tilewise._graph.transfer import download
from tilewise._matrix.comparison import may_hold_numbers
from tilewise._matrix.handle import Handle, as_node, as_term, as_value, check_output

# NumPy's `**` takes these exponents by a shorter way, and rounds as that does.
_POWERS: dict[object, str] = {2: "square", 0.5: "sqrt", -1: "reciprocal"}


def _in_place[H: Handle](compute: Callable[[H, object], H]) -> Callable[[H, object], H]:
    def method(self: H, other: object) -> H:
        if self._region is None and not self.shape:  # NumPy's scalars never change either.
            return compute(self, other)
        with self._graph.lock_for_writes():
            result, dtype = compute(self, other)._node, self.dtype
            if result.shape != self.shape:
                raise errors.InvalidArgumentError(
                    f"a result of shape {result.shape} cannot replace the shape {self.shape}; "
                    "write a = a + b in place of a += b"
                )
            if result.dtype != dtype:
                check_output("the operator", result, self)
                result = convert(result, dtype)
            self._replace(result)
        return self

    return method


class Operators(Handle):
    __slots__ = ()

    def __add__(self, other: object) -> Self:
        return type(self)(arithmetic("add", self._node, as_term(other)))

    __radd__ = __add__

    def __sub__(self, other: object) -> Self:
        return type(self)(arithmetic("subtract", self._node, as_term(other)))

    def __rsub__(self, other: object) -> Self:
        return type(self)(arithmetic("subtract", self._node, as_term(other), reflected=True))

    def __mul__(self, other: object) -> Self:
        return type(self)(arithmetic("multiply", self._node, as_term(other)))

    __rmul__ = __mul__

    def __truediv__(self, other: object) -> Self:
        return type(self)(arithmetic("divide", self._node, as_term(other)))

    def __rtruediv__(self, other: object) -> Self:
        return type(self)(arithmetic("divide", self._node, as_term(other), reflected=True))

    def __floordiv__(self, other: object) -> Self:
        return self._apply("floor_divide", self, other)

    def __rfloordiv__(self, other: object) -> Self:
        return self._apply("floor_divide", other, self)

    def __mod__(self, other: object) -> Self:
        return self._apply("remainder", self, other)

    def __rmod__(self, other: object) -> Self:
        return self._apply("remainder", other, self)

    def __and__(self, other: object) -> Self:
        return self._apply("bitwise_and", self, other)

    __rand__ = __and__

    def __or__(self, other: object) -> Self:
        return self._apply("bitwise_or", self, other)

    __ror__ = __or__

    def __xor__(self, other: object) -> Self:
        return self._apply("bitwise_xor", self, other)

    __rxor__ = __xor__

    def __lshift__(self, other: object) -> Self:
        return self._apply("left_shift", self, other)

    def __rlshift__(self, other: object) -> Self:
        return self._apply("left_shift", other, self)

    def __rshift__(self, other: object) -> Self:
        return self._apply("right_shift", self, other)

    def __rrshift__(self, other: object) -> Self:
        return self._apply("right_shift", other, self)

    def __divmod__(self, other: object) -> tuple[Self, Self]:
        return self // other, self % other

    def __rdivmod__(self, other: object) -> tuple[Self, Self]:
        return self.__rfloordiv__(other), self.__rmod__(other)

    def __pow__(self, exponent: object) -> Self:
        if type(exponent) in (int, float) and exponent in _POWERS and self.dtype.kind in "fc":
            return self._apply(_POWERS[exponent], self)
        return self._apply("power", self, exponent)

    def __rpow__(self, base: object) -> Self:
        return self._apply("power", base, self)

    def __matmul__(self, other: object) -> Self:
        node = self._node
        return type(self)(matmul(node.graph, node, as_value(other)))

    def __rmatmul__(self, other: object) -> Self:
        node = self._node
        return type(self)(matmul(node.graph, as_value(other), node))

    def __neg__(self) -> Self:
        return self._apply("negative", self)

    def __pos__(self) -> Self:
        return self._apply("positive", self) if self.dtype.kind == "b" else self.copy()

    def __abs__(self) -> Self:
        return self._apply("absolute", self)

    def __invert__(self) -> Self:
        return self._apply("invert", self)

    def __eq__(self, other: object) -> Self:  # type: ignore[override]
        return self._compare("equal", operator.eq, other)

    def __ne__(self, other: object) -> Self:  # type: ignore[override]
        return self._compare("not_equal", operator.ne, other)

    def __lt__(self, other: object) -> Self:
        return self._compare("less", operator.lt, other)

    def __le__(self, other: object) -> Self:
        return self._compare("less_equal", operator.le, other)

    def __gt__(self, other: object) -> Self:
        return self._compare("greater", operator.gt, other)

    def __ge__(self, other: object) -> Self:
        return self._compare("greater_equal", operator.ge, other)

    __iadd__ = _in_place(__add__)
    __isub__ = _in_place(__sub__)
    __imul__ = _in_place(__mul__)
    __itruediv__ = _in_place(__truediv__)
    __ifloordiv__ = _in_place(__floordiv__)
    __imod__ = _in_place(__mod__)
    __ipow__ = _in_place(__pow__)
    __imatmul__ = _in_place(__matmul__)
    __iand__ = _in_place(__and__)
    __ior__ = _in_place(__or__)
    __ixor__ = _in_place(__xor__)
    __ilshift__ = _in_place(__lshift__)
    __irshift__ = _in_place(__rshift__)

    def _apply(self, function: str, *arguments: object) -> Self:
        return type(self)(apply(self._graph, function, *map(as_term, arguments)))

    def _compare(self, function: str, relation: Callable[[Any, Any], Any], other: object) -> Self:
        if not isinstance(other, Handle) and not may_hold_numbers(other):
            return NotImplemented  # type: ignore[no-any-return]
        if not self.shape and isinstance(other, fractions.Fraction | decimal.Decimal):
            truth = relation(download(self._node).item(), other)
            return type(self)(as_node(self._graph, truth))
        return self._apply(function, self, other)
