"""Decides which recorded operations share a step."""

import collections
import math
from collections.abc import Container, Sequence
from typing import Any, cast

from tilewise._graph.expression import Expression
from tilewise._graph.operations import (
    Elementwise,
    Operation,
    Part,
    Plain,
    Product,
    Reduction,
    Result,
    Source,
)
from tilewise._graph.scaled_product import ScaledProduct, Temporaries

Fused = Expression | ScaledProduct | Plain

# An operation that joins a later step keeps its operands in memory until then. So one of this many
# elements waits for at most one other result of that size.
_LARGE_SIZE = 1 << 20


def fuse(operations: Sequence[Operation], kept: Container[Result]) -> list[Fused]:
    """The steps, in order. A result that is not `kept` and that one step reads is part of it."""
    steps: list[Fused] = []
    # The one expression that reads a result, or None if something else does too.
    readers: dict[object, Expression | None] = {}
    absorbed: set[Source] = set()
    temporaries = _temporaries_around_products(operations, kept)
    may_fold = Product in map(type, temporaries)
    # The large steps that come after the operation at hand, with the large results between.
    waiting: dict[Fused, int] = {}
    closed: set[Fused] = set()

    for operation in reversed(operations):
        if operation in absorbed:
            continue
        arguments = operation.arguments
        reader = readers.get(operation)
        if (
            reader is None
            or type(operation) is not Elementwise
            or operation in kept
            or reader in closed
            or not reader.absorb(operation)
        ):
            step = _new_step(operation, temporaries, may_fold)
            reader = step if type(step) is Expression else None
            if type(step) is ScaledProduct and step.absorbed:
                absorbed.update(step.absorbed)
                arguments = step.operands
            steps.append(step)
            if math.prod(operation.shape) >= _LARGE_SIZE:
                if type(operation) is not Reduction:
                    closed.update(later for later, between in waiting.items() if between)
                    waiting = {later: 1 for later, between in waiting.items() if not between}
                waiting[step] = 0
        for argument in arguments:
            if type(argument) is Part:
                readers[argument.result] = None
            elif readers.setdefault(argument, reader) is not reader:
                readers[argument] = None
    return steps[::-1]


def _new_step(operation: Any, temporaries: Temporaries, may_fold: bool) -> Fused:
    kind = type(operation)
    if kind is Product:
        return ScaledProduct(operation, operation, temporaries)
    if kind is Plain:
        return cast(Plain, operation)
    if may_fold and kind is Elementwise and (step := ScaledProduct.around(operation, temporaries)):
        return step
    return Expression(operation)


def _temporaries_around_products(
    operations: Sequence[Operation], kept: Container[Result]
) -> set[Operation]:
    """The results that have no handle and one use, if there is a product to fold them into."""
    if not {Product, Elementwise} <= set(map(type, operations)):
        return set()
    uses = collections.Counter(
        [a.result if type(a) is Part else a for each in operations for a in each.arguments]
    )
    return {each for each in operations if uses.get(each) == 1 and each not in kept}
