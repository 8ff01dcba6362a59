"""What the graph records: operations, and the results that they read and make.

None of these keeps a handle alive once its batch is being made. That is how the graph tells an
intermediate from a result that the program can still use.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tilewise import errors
from tilewise._graph import pieces
from tilewise.v1.job_pb2 import StepReport

Shape = tuple[int, ...]


class Result:
    """What is known of a matrix. The defaults are on the class, so that a new one costs little."""

    # A weak reference to the `StoredMatrix` that handles hold.
    owner: Callable[[], object] = staticmethod(lambda: None)
    # A step with no output has a result too, which only tells how it went.
    is_matrix = True
    # These are known once the service has accepted the step.
    id = 0
    reference = b""  # The source of an `Operand`.
    layout = 0
    job_id = 0
    position = 0  # Of the step in its job.
    # These once it has been waited for.
    ready = False
    report: StepReport | None = None
    # Why there will be no matrix. A copy is raised, because a traceback would keep handles alive.
    error: errors.Error | None = None
    # All results of its step, if that has several.
    siblings: Sequence["Result"] = ()

    def check(self) -> None:
        if self.error is not None:
            raise type(self.error)(*self.error.args)


class Part(NamedTuple):
    """A window or a transpose of a result."""

    result: Result
    selection: bytes


Source = Result | Part
# Gives a source as a serialized `Operand`.
Refer = Callable[[Source], bytes]


class Operation(Result):
    """A recorded operation, which is its own first result."""

    # Bytes are the term of a number.
    arguments: Sequence[Source | bytes]
    # The nodes behind the arguments, whose matrices must stay until the operation is sent.
    holds: object
    origin = ("", 0)  # The file and line that recorded it.
    shape: Shape


class Elementwise(Operation):
    """A function of `Term`. It `broadcasts` if an argument is a number or has another shape."""

    element_type = 0  # Of "astype".

    def __init__(
        self,
        function: str,
        arguments: Sequence[Source | bytes],
        holds: object,
        shape: Shape,
        broadcasts: bool = False,
    ) -> None:
        self.function = function
        self.arguments = arguments
        self.holds = holds
        self.shape = shape
        self.broadcasts = broadcasts


class Reduction(Operation):
    """Reduces one argument's elements, or the products of two's, as the `fields` of `Evaluate` say.

    `shape` is that of the elements.
    """

    function, element_type = "multiply", 0

    def __init__(
        self, arguments: Sequence[Source], holds: object, shape: Shape, fields: bytes, vector: bool
    ) -> None:
        self.arguments = arguments
        self.holds = holds
        self.shape = shape
        self.fields = fields
        self.vector = vector


class Product(Operation):
    """a @ b. `precision` is a piece of its step."""

    arguments: Sequence[Source]
    # False if an operand's type is not the floating type of the result.
    takes_factors = True

    def __init__(self, a: Source, b: Source, holds: object, shape: Shape, precision: bytes) -> None:
        self.arguments = (a, b)
        self.holds = holds
        self.shape = shape
        self.precision = precision


class Call(NamedTuple):
    """All of a step but its operands."""

    key: bytes  # Of its operation in `Step`.
    message: bytes
    # For each operand, the keys that lead to it from the message, innermost first.
    places: tuple[tuple[bytes, ...], ...]
    precision: bytes = b""
    ndims: tuple[int, ...] = (2,)
    output_options: bytes = b""


class Plain(Operation):
    """An operation that becomes one step as it is. It may have any number of results, or none."""

    arguments: Sequence[Source]
    shape: Shape = ()

    def __init__(self, call: Call, arguments: Sequence[Source], holds: object) -> None:
        self.call = call
        self.arguments = arguments
        self.holds = holds
        self.is_matrix = bool(call.ndims)
        if len(call.ndims) > 1:
            self.siblings = [self, *(Result() for _ in call.ndims[1:])]

    @property
    def result(self) -> Result:
        return self

    def encode(self, refer: Refer, keep: Callable[[Result], bool]) -> bytes:
        call = self.call
        parts = [call.message]
        for place, source in zip(call.places, self.arguments, strict=True):
            operand = refer(source)
            for key in place:
                operand = pieces.field(key, operand)
            parts.append(operand)
        step = call.precision + pieces.origin(*self.origin)
        for result, ndim in zip(self.siblings or [self], call.ndims, strict=False):
            step += pieces.output(keep(result), ndim == 1, call.output_options)
        return step + pieces.field(call.key, b"".join(parts))
