"""Hermitian eigenproblems."""

import operator
from typing import Literal, NamedTuple, Self, get_args

from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._functions.arguments import HasGraph, HermitianPart, as_matrix, part_name
from tilewise._graph.steps import submit
from tilewise._matrix.comparison import incomparable
from tilewise._matrix.matrix import Matrix
from tilewise._transport.options import Precision
from tilewise.v1.eigh_pb2 import Eigh, IndexRange

Method = Literal["two-stage", "direct"]


@incomparable
class EighResult(NamedTuple):
    """k eigenpairs, from `Session.eigh`."""

    eigenvalues: Matrix
    """A real vector that ascends."""
    eigenvectors: Matrix
    """n×k, with columns v that have vᴴ·b·v = I."""

    def wait(self) -> Self:
        """Blocks until it is computed, and raises its job's error."""
        self.eigenvalues.wait()
        return self


def eigh(
    session: HasGraph,
    a: ArrayLike,
    b: ArrayLike | None = None,
    subset: tuple[int, int] | None = None,
    *,
    cholesky: ArrayLike | None = None,
    triangle: HermitianPart | None = None,
    verify: bool = False,
    method: Method | None = None,
    precision: Precision | None = None,
) -> EighResult:
    """Submits the ascending w and the v with a·v = b·v·diag(w), for a positive definite `b`.

    `subset=(first, stop)` gives only w[first:stop] and their vectors. `cholesky` is the result of
    `Session.cholesky` in place of `b`, for many problems with one `b`. `a` and `b` must be
    Hermitian to rounding or bare triangles, unless `triangle` says which to read.
    """
    message = _message(subset, triangle, verify, method)
    return EighResult(*_submit(session, message, precision, a, b, cholesky))


def eigvalsh(
    session: HasGraph,
    a: ArrayLike,
    b: ArrayLike | None = None,
    subset: tuple[int, int] | None = None,
    *,
    cholesky: ArrayLike | None = None,
    triangle: HermitianPart | None = None,
    verify: bool = False,
    method: Method | None = None,
    precision: Precision | None = None,
) -> Matrix:
    """Submits the eigenvalues of `eigh` alone. With `verify` it costs as much as `eigh`."""
    message = _message(subset, triangle, verify, method)
    message.values_only = True
    return _submit(session, message, precision, a, b, cholesky)[0]


def _message(
    subset: tuple[int, int] | None,
    triangle: HermitianPart | None,
    verify: bool,
    method: Method | None,
) -> Eigh:
    if method is not None and method not in get_args(Method):
        raise errors.InvalidArgumentError(
            f"method is {method!r}; it must be 'two-stage' or 'direct'"
        )
    return Eigh(
        subset=None if subset is None else _index_range(subset),
        triangle=part_name(triangle),
        verify=bool(verify),
        method=method and f"EIGH_METHOD_{method.upper().replace('-', '_')}",
    )


def _index_range(subset: tuple[int, int]) -> IndexRange:
    """The service checks that it lies within the spectrum."""
    try:
        first, stop = map(operator.index, subset)
        return IndexRange(first=first, stop=stop)
    except (TypeError, ValueError):
        raise errors.InvalidArgumentError(
            f"subset is {subset!r}; it must be two positions (first, stop), such as (0, 10) for "
            "the lowest ten eigenvalues"
        ) from None


def _submit(
    session: HasGraph,
    message: Eigh,
    precision: Precision | None,
    a: ArrayLike,
    b: ArrayLike | None,
    cholesky: ArrayLike | None,
) -> list[Matrix]:
    if b is not None and cholesky is not None:
        raise errors.InvalidArgumentError("cholesky stands in place of b; give one of them")
    outputs = submit(
        session._graph,
        message,
        [1] if message.values_only else [1, 2],
        precision=precision,
        a=as_matrix("a", a),
        b=None if b is None else as_matrix("b", b),
        b_factor=None if cholesky is None else as_matrix("cholesky", cholesky),
    )
    return [Matrix(output) for output in outputs]
