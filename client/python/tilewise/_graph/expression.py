"""Element-wise operations that run as one `Evaluate` step."""

import math
from collections.abc import Callable

from tilewise._graph import pieces
from tilewise._graph.operations import Elementwise, Reduction, Refer, Result, Source
from tilewise.v1.elements_pb2 import Evaluate
from tilewise.v1.job_pb2 import Step

MAX_OPERANDS = 8
MAX_TERMS = 32
# Above so many elements, a step of its own is cheaper than computing a broadcast value again for
# each of them.
_MAX_REPEATING_SIZE = 1 << 16

_EVALUATE = pieces.key(Step.DESCRIPTOR, "evaluate")
_OPERANDS = pieces.key(Evaluate.DESCRIPTOR, "operands")
_OPERAND_TERMS = [pieces.operand_term(position) for position in range(MAX_OPERANDS)]


class Expression:
    """Grows from the operation whose result is stored towards its operands."""

    __slots__ = ("_members", "_terms", "result")

    def __init__(self, result: Elementwise | Reduction) -> None:
        self.result = result
        self._members = [result]  # The last comes first.
        self._terms: set[Source | bytes] = {result, *result.arguments}

    def absorb(self, operation: Elementwise) -> bool:
        """Computes one of its operands in place, if that is within the limits and worth it."""
        if operation.shape != (shape := self.result.shape):
            size = math.prod(shape)
            if size > _MAX_REPEATING_SIZE and size > math.prod(operation.shape):
                return False
        terms = self._terms.union(operation.arguments)
        if len(terms) > MAX_TERMS:
            return False
        excess = len(terms) - len(self._members) - 1 - MAX_OPERANDS
        if excess > 0 and excess > [*map(type, terms)].count(bytes):
            return False
        self._members.append(operation)
        self._terms = terms
        return True

    def encode(self, refer: Refer, keep: Callable[[Result], bool]) -> bytes:
        result = self.result
        operands = terms = b""
        operand_count = 0
        positions: dict[Source | bytes, int] = {}
        for member in reversed(self._members):
            arguments = []
            for argument in member.arguments:
                position = positions.get(argument)
                if position is None:
                    position = positions[argument] = len(positions)
                    if type(argument) is bytes:
                        terms += argument
                    else:
                        terms += _OPERAND_TERMS[operand_count]
                        operands += pieces.field(_OPERANDS, refer(argument))  # type: ignore[arg-type]
                        operand_count += 1
                arguments.append(position)
            if type(member) is Elementwise or len(arguments) > 1:
                positions[member] = len(positions)
                terms += pieces.function_term(member.function, member.element_type, *arguments)
        if isinstance(result, Reduction):
            terms += result.fields
            vector = result.vector
        else:
            vector = len(result.shape) == 1
        start = pieces.start_of_step(result.origin, keep(result), vector)
        return start + pieces.field(_EVALUATE, operands + terms)
