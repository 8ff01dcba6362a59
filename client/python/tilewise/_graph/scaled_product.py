"""Products, with the scalings and the sum around them, that run as one `Multiply` step."""

import functools
from collections.abc import Callable, Container
from typing import cast

from tilewise._graph import pieces
from tilewise._graph.operations import Elementwise, Operation, Product, Refer, Result, Source
from tilewise.v1.blas_pb2 import Multiply
from tilewise.v1.job_pb2 import Step
from tilewise.v1.operand_pb2 import Number

# A factor beyond this may be what keeps a product in range, so it stays where the program has it.
# So does 0, with which a product would not read its operands, and would lose their NaNs.
_MAX_FACTOR = 2.0**24
_SIGNS = {"add": 1.0, "subtract": -1.0}

_MULTIPLY = pieces.key(Step.DESCRIPTOR, "multiply")
_A, _B, _C = (pieces.key(Multiply.DESCRIPTOR, name) for name in "abc")

# The results of a batch that have no handle and one use.
Temporaries = Container[object]


class ScaledProduct:
    """`result` = α·a·b + β·c. `absorbed` has the operations that need no step because of it."""

    __slots__ = ("_alpha", "_beta", "_product", "absorbed", "operands", "result")

    def __init__(self, result: Operation, product: Product, temporaries: Temporaries) -> None:
        self.result = result
        self._product = product
        self._alpha, self._beta = 1.0, 0.0
        self.absorbed: list[Source] = []
        self.operands = list(product.arguments)
        if temporaries and product.takes_factors:
            for side, source in enumerate(product.arguments):
                self._alpha, self.operands[side] = _unscale(
                    source, self._alpha, temporaries, self.absorbed
                )

    @classmethod
    def around(cls, last: Elementwise, temporaries: Temporaries) -> "ScaledProduct | None":
        """The step that gives `last`, if that only scales a product or adds a matrix to it."""
        terms: list[tuple[float, Source]] = []
        if scaling := _scaling(last, 1.0):
            terms.append(scaling)
        elif last.function in _SIGNS and not last.broadcasts:
            left, right = cast(list[Source], last.arguments)
            terms += [(_SIGNS[last.function], right), (1.0, left)]
        absorbed: list[Source] = []
        terms = [_unscale(source, factor, temporaries, absorbed) for factor, source in terms]
        for position, (alpha, product) in enumerate(terms):
            if type(product) is Product and product in temporaries and product.takes_factors:
                addends = terms[:position] + terms[position + 1 :]
                # An expression would never store such an addend, and a product would have to.
                if any(type(c) is Elementwise and c in temporaries for _, c in addends):
                    return None
                step = cls(last, product, temporaries)
                step._alpha *= alpha
                step.absorbed += [product, *absorbed]
                for beta, c in addends:
                    step._beta = beta
                    step.operands.append(c)
                return step
        return None

    def encode(self, refer: Refer, keep: Callable[[Result], bool]) -> bytes:
        operands = self.operands
        message = pieces.field(_A, refer(operands[0])) + pieces.field(_B, refer(operands[1]))
        if len(operands) > 2:
            message += pieces.field(_C, refer(operands[2]))
        if self.absorbed:
            message += _factors(self._alpha, self._beta)
        product, result = self._product, self.result
        start = pieces.start_of_step(product.origin, keep(result), len(result.shape) == 1)
        return start + product.precision + pieces.field(_MULTIPLY, message)


def _scaling(operation: Elementwise, factor: float) -> tuple[float, Source] | None:
    """`factor` times the operation, as a multiple of its operand, if it is one."""
    first, last = operation.arguments[0], operation.arguments[-1]
    number, source = (first, last) if isinstance(first, bytes) else (last, first)
    if isinstance(source, bytes):
        return None
    if operation.function == "negative":
        return -factor, source
    if operation.function == "multiply" and isinstance(number, bytes):
        value = factor * pieces.number_in(number)
        if not value.imag and 1 / _MAX_FACTOR <= abs(value.real) <= _MAX_FACTOR:
            return value.real, source
    return None


def _unscale(
    source: Source, factor: float, temporaries: Temporaries, absorbed: list[Source]
) -> tuple[float, Source]:
    """`factor` times `source`, as a multiple of what lies beneath its temporary scalings."""
    while (
        type(source) is Elementwise
        and source in temporaries
        and (inner := _scaling(source, factor))
    ):
        absorbed.append(source)
        factor, source = inner
    return factor, source


@functools.lru_cache(256)
def _factors(alpha: float, beta: float) -> bytes:
    return Multiply(alpha=Number(real=alpha), beta=Number(real=beta)).SerializeToString()
