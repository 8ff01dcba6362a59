"""The handle of an L-BFGS history on the pool."""

import threading
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tilewise import errors
from tilewise._functions.arguments import HasGraph
from tilewise._functions.cyclic.blas import as_integer
from tilewise._graph import names
from tilewise._graph.elementwise import convert
from tilewise._graph.node import Node, StoredMatrix, Value
from tilewise._graph.steps import submit
from tilewise._matrix.comparison import Incomparable
from tilewise._matrix.matrix import Matrix, as_value
from tilewise._transport.elements import ELEMENT_TYPES, DType, pool_dtype
from tilewise._transport.options import Seconds, time_to_live
from tilewise.v1.cyclic_pb2 import LbfgsApply, LbfgsCreate, LbfgsInspect, LbfgsPush
from tilewise.v1.job_pb2 import OutputOptions


class Lbfgs(Incomparable):
    """The last pairs (s, y) of an optimization, which define the inverse Hessian approximation H.

    Made by `Session.lbfgs` or `Session.open_lbfgs`. Vectors are handles or arrays, and are
    converted to the history's type. Calls take effect in the order they are made. An unnamed
    history is freed when its handle is dropped. Thread-safe.
    """

    def __init__(self, stored: StoredMatrix) -> None:
        self._stored = stored
        self._lock = threading.Lock()
        # As this handle last saw it, so that a push whose answer was lost can be made again.
        self._version = 0

    @property
    def shape(self) -> tuple[int, ...]:
        """Of each vector."""
        return self._stored.shape

    @property
    def dtype(self) -> DType:
        return self._stored.dtype

    @property
    def name(self) -> str | None:
        return self._stored.name

    @property
    def history(self) -> int:
        """The most pairs that it keeps."""
        return self._stored.history_slots

    @property
    def version(self) -> int:
        """The pairs that have been offered so far, by any client. Asks the pool."""
        return self._inspect()[0]

    @property
    def pairs(self) -> int:
        """The pairs that it holds now. Asks the pool."""
        return self._inspect()[1]

    def push(
        self, step: ArrayLike, gradient_change: ArrayLike, *, expected_version: int | None = None
    ) -> bool:
        """Offers the pair (s, y), waits, and returns whether it was accepted.

        It is skipped unless Re(sᴴy) > ε·‖s‖·‖y‖. Making the call again after an error counts once.
        With `expected_version`, the push fails if another pair has been offered since that version.
        """
        pair = [self._vector("step", step), self._vector("gradient_change", gradient_change)]
        self._stored.connection.check_open()  # A forked child may inherit the lock held.
        with self._lock:
            if expected_version is not None:
                return self._push(pair, as_integer("expected_version", expected_version, 64))
            while True:
                try:
                    return self._push(pair, self._version)
                except errors.PreconditionError:
                    if (version := self.version) == self._version:
                        raise
                    self._version = version

    def solve(self, gradient: ArrayLike, *, gamma: float | None = None) -> Matrix:
        """Submits H·gradient, whose negative is a descent direction.

        H starts from γ·I. γ is sᴴy / yᴴy of the newest pair unless it is given, and 1 with no pair.
        """
        return self._apply(self._vector("gradient", gradient), False, gamma)

    def multiply(self, vector: ArrayLike, *, gamma: float | None = None) -> Matrix:
        """Submits H⁻¹·vector, the product with the Hessian approximation."""
        return self._apply(self._vector("vector", vector), True, gamma)

    def __reduce__(self) -> NoReturn:
        raise errors.ElementTypeError(
            "an L-BFGS history cannot be copied or leave its session; give it a name, and find it "
            "with open_lbfgs()"
        )

    def __repr__(self) -> str:
        return (
            f"<tilewise.Lbfgs {self._stored.label}: up to {self.history} pairs of shape "
            f"{self.shape}, {self.dtype}, on {self._stored.connection.address}>"
        )

    def _vector(self, what: str, vector: ArrayLike) -> Value:
        value = as_value(vector)
        if value.shape != self.shape:
            raise errors.InvalidArgumentError(
                f"{what} has shape {value.shape} but the history's vectors have shape {self.shape}"
            )
        if value.dtype.kind == "c" and self.dtype.kind != "c":
            raise errors.ElementTypeError(
                f"{what} is {value.dtype} but the history is {self.dtype}; "
                "make the history with a complex dtype"
            )
        if value.dtype == self.dtype:
            return value
        return convert(value, self.dtype) if isinstance(value, Node) else value.astype(self.dtype)

    def _submit(
        self, message: LbfgsPush | LbfgsApply | LbfgsInspect, ndim: int, **operands: Any
    ) -> Matrix:
        stored = self._stored
        message.history.id = stored.id
        return Matrix(*submit(stored.graph, message, [ndim], history=stored, **operands))

    def _push(self, pair: Sequence[Value], version: int) -> bool:
        message = LbfgsPush(expected_version=version)
        answer = self._submit(message, 1, step=pair[0], gradient_change=pair[1])
        accepted, self._version, _ = map(int, answer.numpy())
        return bool(accepted)

    def _apply(self, vector: Value, hessian: bool, gamma: float | None) -> Matrix:
        return self._submit(LbfgsApply(hessian=hessian, gamma=gamma), vector.ndim, vector=vector)

    def _inspect(self) -> list[int]:
        return [int(value) for value in self._submit(LbfgsInspect(), 1).numpy()]


def lbfgs(
    session: HasGraph,
    shape: int | Sequence[int],
    history: int = 16,
    *,
    dtype: DTypeLike = "float64",
    name: str | None = None,
    ttl: Seconds | None = None,
) -> Lbfgs:
    """A new, empty L-BFGS history that keeps `history` pairs of vectors of this shape.

    With a `name` it outlives the session, for `ttl` seconds or until it is deleted.
    """
    given = shape if isinstance(shape, Sequence) else [shape]
    sizes = [as_integer("the size", size, 64) for size in given]
    if len(sizes) not in (1, 2):
        raise errors.InvalidArgumentError(
            f"the shape {shape} is {len(sizes)}-D; a history's vectors are 1-D or 2-D"
        )
    message = LbfgsCreate(
        type=ELEMENT_TYPES[pool_dtype(np.dtype(dtype))],
        rows=sizes[0],
        cols=(*sizes, 1)[1],
        slots=as_integer("history", history, 32),
    )
    options = OutputOptions(name=name, ttl=time_to_live(name, ttl))
    (stored,) = submit(session._graph, message, [len(sizes)], options=options)
    stored.wait()
    stored.name = name
    return Lbfgs(stored)


def open_lbfgs(session: HasGraph, name: str) -> Lbfgs:
    """The L-BFGS history that has this name now."""
    found = names.find(session._graph, name)
    if not found.history_slots:
        raise errors.InvalidArgumentError(
            f"{name!r} is a matrix, not an L-BFGS history; find it with matrix()"
        )
    handle = Lbfgs(found)
    handle._version = handle.version
    return handle
