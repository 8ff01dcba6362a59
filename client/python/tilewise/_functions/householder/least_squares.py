"""Linear least squares."""

import dataclasses
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._functions.arguments import HasGraph, as_matrix, as_target
from tilewise._functions.householder.reflectors import Householder
from tilewise._graph.node import Value
from tilewise._graph.steps import submit
from tilewise._matrix.comparison import Incomparable
from tilewise._matrix.matrix import Matrix
from tilewise._transport.elements import pool_dtype
from tilewise._transport.options import Precision
from tilewise.v1 import least_squares_pb2
from tilewise.v1.job_pb2 import StepReport


@dataclasses.dataclass(frozen=True, eq=False)
class LeastSquares(Incomparable):
    """The result of `Session.lstsq`."""

    x: Matrix
    """The solution, a vector if b is one."""
    residual_norms: Matrix
    """‖b − a·x‖ for each column of b."""
    condition: Matrix
    """One number: an estimate of a's condition number, with its columns scaled to length 1."""
    rank: Matrix | None = None
    """With `minimum_norm`, one int64: how many of a's singular values count."""
    singular_values: Matrix | None = None
    """With `singular_values`, a real vector that descends."""

    @property
    def report(self) -> StepReport | None:
        """Waits, then tells how the step ran."""
        return self.x.report

    def wait(self) -> Self:
        """Blocks until it is computed, and raises its job's error."""
        self.x.wait()
        return self


def lstsq(
    session: HasGraph,
    a: ArrayLike | Householder,
    b: ArrayLike,
    damp: float = 0,
    *,
    minimum_norm: bool = False,
    singular_values: bool = False,
    rcond: float | None = None,
    refine: bool = False,
    factorization: Householder | None = None,
    verify: bool = False,
    precision: Precision | None = None,
) -> LeastSquares:
    """Submits the shortest x that minimizes ‖a·x − b‖² + damp²·‖x‖², for each column of b.

    `a` may be a factorization, which is reused. `refine` corrects x with residuals in twice
    the precision; it needs the matrix, so give its `factorization` beside it. The solve fails
    if a's scaled condition number is above 1/`rcond`, by default 1/(32·ε).

    With `minimum_norm`, a may have any rank, and singular values up to `rcond` times the largest
    count as 0. The default is then ε·max(m, n), as in NumPy, but at most 256·ε in single precision.
    """
    sides, ndim = as_target("b", b)
    matrix: Value | None = None
    if not isinstance(a, Householder):
        matrix = as_matrix("a", a)
    elif refine or factorization is not None:
        raise errors.InvalidArgumentError(
            "refine and factorization need the matrix itself: call "
            "lstsq(a, b, factorization=f, refine=True)"
        )
    else:
        factorization = a
    q = None
    if factorization is not None:
        dtypes = [value.dtype for value in (matrix, sides) if value is not None]
        own = factorization.tau.dtype
        if np.finfo(pool_dtype(np.result_type(own, *dtypes))).eps < np.finfo(own).eps:
            raise errors.ElementTypeError(
                f"the factorization is {own}, too coarse to solve for {np.result_type(*dtypes)}; "
                "convert the other operands, or factor in the wider type"
            )
        q = factorization._operands(*dtypes)
    message = least_squares_pb2.LeastSquares(
        damp=damp,
        rcond=rcond,
        refine=bool(refine),
        verify=bool(verify),
        minimum_norm=bool(minimum_norm),
        singular_values=bool(singular_values),
    )
    ndims = [ndim, 1, 0] + [0] * message.minimum_norm + [1] * message.singular_values
    outputs = submit(
        session._graph,
        message,
        ndims,
        None,
        precision,
        a=matrix,
        b=sides,
        factorization=q,
    )
    return LeastSquares(*map(Matrix, outputs))
