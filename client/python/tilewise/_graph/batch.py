"""Recorded operations as the steps of a request, and what its answer says of their results."""

from collections.abc import Sequence

from tilewise._graph import pieces
from tilewise._graph.claims import Claims
from tilewise._graph.fusion import fuse
from tilewise._graph.operations import Operation, Part, Plain, Result, Source
from tilewise._transport.status import error_for
from tilewise.v1.batch_pb2 import RunBatchesResponse
from tilewise.v1.operand_pb2 import Operand, StepOutputRef


class _FailedOperandError(Exception):
    """Carries the error of a result that a step needs."""


class Batch:
    """Ctrl-C may interrupt any method, so each can be run again from its start."""

    def __init__(self, operations: Sequence[Operation], steps_key: bytes) -> None:
        """`steps_key` starts each step in the message that will carry them."""
        self._operations = operations
        for operation in operations:
            operation.holds = None
        # The results that still have a handle, with the owners that will claim them.
        self._kept = {
            result: owner
            for operation in operations
            for result in operation.siblings or (operation,)
            if (owner := result.owner()) is not None
        }
        self._firsts: list[Result] = []  # The first result of each step.
        self.failure: Result | None = None  # The last that has no step because an operand failed.
        self._references: dict[Source, bytes] = {}
        self.steps = self._encode(steps_key)

    def place_of(self, result: Result) -> StepOutputRef:
        return Operand.FromString(self._references[result]).step_output

    def accept(self, answer: RunBatchesResponse, claims: Claims) -> None:
        refusals = [(refused.step, refused.error) for refused in answer.refused]
        if answer.HasField("error"):
            refusals = [(position, answer.error) for position in range(len(self._firsts))]
        for position, error in refusals:
            first = self._firsts[position]
            for result in first.siblings or (first,):
                result.error = error_for(error.code, error.message, error.cause)
        refused = {position for position, _ in refusals}
        outputs = zip(answer.output_ids, answer.output_layouts, strict=True)
        for position, first in enumerate(self._firsts):
            if position in refused or not (first in self._kept or type(first) is Plain):
                continue
            for result in first.siblings or (first,):
                result.job_id, result.position = answer.job_id, position
                if result in self._kept:
                    result.id, result.layout = next(outputs)
                    result.reference = Operand(id=result.id).SerializeToString()
                    claims.add(self._kept[result], result.id)
                    if result.error is not None:  # It was cancelled on its way.
                        claims.end(result.id)
        for operation in self._operations:
            operation.arguments = ()  # Otherwise a result would keep all that led to it.

    def _encode(self, steps_key: bytes) -> bytes:
        steps: list[bytes] = []
        refer, keep, references = self._refer, self._kept.__contains__, self._references
        for step in fuse(self._operations, self._kept):
            first = step.result
            try:
                encoded = step.encode(refer, keep)
            except _FailedOperandError as failure:
                for result in first.siblings or (first,):
                    result.error = failure.args[0]
                self.failure = first
                continue
            references[first] = pieces.step_output(len(steps), 0)
            if first.siblings:
                for output, result in enumerate(first.siblings):
                    references[result] = pieces.step_output(len(steps), output)
            self._firsts.append(first)
            steps.append(pieces.field(steps_key, encoded))
        return b"".join(steps)

    def _refer(self, source: Source) -> bytes:
        if reference := self._references.get(source):
            return reference
        if isinstance(source, Part):
            return self._refer(source.result) + source.selection
        if source.error is not None:
            raise _FailedOperandError(source.error)
        return source.reference
