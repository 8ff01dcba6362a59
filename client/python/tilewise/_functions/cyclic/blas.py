"""BLAS on a ring of slots."""

import operator
from typing import Any

from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._graph.graph import Graph
from tilewise._graph.node import Value
from tilewise._graph.steps import submit
from tilewise._matrix.matrix import Matrix, as_value
from tilewise._transport.options import number
from tilewise.v1 import cyclic_pb2


class Cyclic:
    """`Session.cyclic`: operations on a ring of m slots, where index i lives in slot i mod m.

    Below, w is the slots of the window [oldest, next), oldest first, and "upper" is in that order.
    x and y are vectors of length m, or have m rows. Each call submits a step and returns the new y.
    Slots outside the window are never read, and keep y's values. y is zeros if left out.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def axpby(
        self,
        x: ArrayLike,
        y: ArrayLike | None = None,
        *,
        oldest: int,
        next: int,
        alpha: complex = 1,
        beta: complex = 0,
    ) -> Matrix:
        """y[w] = α·x[w] + β·y[w]"""
        return self._submit("axpby", None, x, y, oldest, next, False, alpha=alpha, beta=beta)

    def dmv(
        self,
        d: ArrayLike,
        x: ArrayLike,
        y: ArrayLike | None = None,
        *,
        oldest: int,
        next: int,
        alpha: complex = 1,
        beta: complex = 0,
        adjoint: bool = False,
    ) -> Matrix:
        """y[w] = α·op(d[w])∘x[w] + β·y[w]"""
        return self._submit("dmv", d, x, y, oldest, next, adjoint, alpha=alpha, beta=beta)

    def dsv(
        self,
        d: ArrayLike,
        x: ArrayLike,
        y: ArrayLike | None = None,
        *,
        oldest: int,
        next: int,
        adjoint: bool = False,
    ) -> Matrix:
        """y[w] = x[w] / op(d[w]). A zero in d[w] is an error."""
        return self._submit("dsv", d, x, y, oldest, next, adjoint)

    def trsv(
        self,
        a: ArrayLike,
        x: ArrayLike,
        y: ArrayLike | None = None,
        *,
        oldest: int,
        next: int,
        adjoint: bool = False,
    ) -> Matrix:
        """y[w] = op(triu(a[w,w]))⁻¹·x[w]. A zero on the diagonal of a[w,w] is an error."""
        return self._submit("trsv", a, x, y, oldest, next, adjoint)

    def gemv(
        self,
        a: ArrayLike,
        x: ArrayLike,
        y: ArrayLike | None = None,
        *,
        oldest: int,
        next: int,
        alpha: complex = 1,
        beta: complex = 0,
        adjoint: bool = False,
    ) -> Matrix:
        """y[w] = α·op(a[w,w])·x[w] + β·y[w]"""
        return self._submit("gemv", a, x, y, oldest, next, adjoint, alpha=alpha, beta=beta)

    def hemv(
        self,
        a: ArrayLike,
        x: ArrayLike,
        y: ArrayLike | None = None,
        *,
        oldest: int,
        next: int,
        alpha: complex = 1,
        beta: complex = 0,
        adjoint: bool = False,
    ) -> Matrix:
        """y[w] = α·H·x[w] + β·y[w], for the Hermitian H with the upper triangle of a[w,w].

        H is its own adjoint.
        """
        return self._submit("hemv", a, x, y, oldest, next, adjoint, alpha=alpha, beta=beta)

    def _submit(
        self,
        routine: str,
        a: ArrayLike | None,
        x: ArrayLike,
        y: ArrayLike | None,
        oldest: int,
        next: int,
        adjoint: bool,
        **factors: complex,
    ) -> Matrix:
        numbers: dict[str, Any] = {name: number(value) for name, value in factors.items()}
        message = cyclic_pb2.Cyclic(
            routine=f"CYCLIC_ROUTINE_{routine.upper()}",
            oldest=as_integer("oldest", oldest, 64),
            next=as_integer("next", next, 64),
            adjoint=bool(adjoint),
            **numbers,
        )
        columns = as_value(x)
        if not columns.ndim:
            raise errors.InvalidArgumentError("x is a single number; it needs a row for each slot")
        matrix, old_y = (None if value is None else as_value(value) for value in (a, y))
        _check_shape("y", old_y, columns.shape, columns)
        slots = columns.shape[0]
        if routine in ("dmv", "dsv"):
            _check_shape("d", matrix, (slots,), columns)
        else:
            _check_shape("a", matrix, (slots, slots), columns)
        return Matrix(*submit(self._graph, message, [columns.ndim], a=matrix, x=columns, y=old_y))


def as_integer(what: str, value: int, bits: int) -> int:
    """`value` as a signed field of the protocol."""
    try:
        whole = operator.index(value)
    except TypeError:
        raise errors.InvalidArgumentError(f"{what} is {value!r}; it must be an integer") from None
    if whole.bit_length() >= bits:
        raise errors.InvalidArgumentError(f"{what} is {whole}, which does not fit in {bits} bits")
    return whole


def _check_shape(name: str, value: Value | None, shape: tuple[int, ...], x: Value) -> None:
    """A vector and a single column are the same."""
    if value is not None and (*value.shape, 1)[:2] != (*shape, 1)[:2]:
        raise errors.InvalidArgumentError(
            f"x has shape {x.shape}, so {name} must have shape {shape}, but it has {value.shape}"
        )
