"""A handle's arithmetic, functions and reductions."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from numpy.typing import ArrayLike

# Operations take and return `Matrix`, so they are looked up in the package only when called.
import tilewise
from tilewise import errors

if TYPE_CHECKING:
    import tilewise._arithmetic
    import tilewise._assembly
    import tilewise._reductions
    from tilewise._client import Client
    from tilewise._matrix import Matrix


class MatrixMethods:
    """A base of `Matrix` alone. Every method submits a step and returns without waiting."""

    __slots__ = ()

    def __add__(self, other: ArrayLike) -> Matrix:
        return tilewise._arithmetic.add(self._client, self._matrix, other, 1)

    __radd__ = __add__

    def __sub__(self, other: ArrayLike) -> Matrix:
        return tilewise._arithmetic.add(self._client, self._matrix, other, -1)

    def __rsub__(self, other: ArrayLike) -> Matrix:
        return tilewise._arithmetic.add(self._client, other, self._matrix, -1)

    def __mul__(self, other: ArrayLike) -> Matrix:
        return tilewise._arithmetic.multiply(self._client, self._matrix, other)

    __rmul__ = __mul__

    def __truediv__(self, other: ArrayLike) -> Matrix:
        return tilewise._arithmetic.divide(self._client, self._matrix, other)

    def __rtruediv__(self, other: ArrayLike) -> Matrix:
        return tilewise._arithmetic.divide(self._client, other, self._matrix)

    def __neg__(self) -> Matrix:
        return self * -1

    def __pos__(self) -> Matrix:
        return self._matrix.copy()

    def abs(self) -> Matrix:
        """The magnitude of each element."""
        return self._apply("FUNCTION_ABS")

    __abs__ = abs

    @property
    def real(self) -> Matrix:
        """The real parts. Those of a real matrix are a view."""
        return self._apply("FUNCTION_REAL") if self._matrix.dtype.kind == "c" else self._matrix[...]

    @property
    def imag(self) -> Matrix:
        """The imaginary parts."""
        return self._apply("FUNCTION_IMAG")

    def sqrt(self) -> Matrix:
        """The square root of each element. That of a negative real number is NaN."""
        return self._apply("FUNCTION_SQRT")

    def exp(self) -> Matrix:
        """e to the power of each element."""
        return self._apply("FUNCTION_EXP")

    def log(self) -> Matrix:
        """The natural logarithm of each element."""
        return self._apply("FUNCTION_LOG")

    def logistic(self) -> Matrix:
        """1 / (1 + exp(−x)) of each element, without overflow."""
        return self._apply("FUNCTION_LOGISTIC")

    def triu(self, k: int = 0) -> Matrix:
        """The matrix with zeros below diagonal `k`. Those above the main one are positive."""
        return tilewise._assembly.triangle(self._client, self._2d("triu"), k, lower=False)

    def tril(self, k: int = 0) -> Matrix:
        """The matrix with zeros above diagonal `k`."""
        return tilewise._assembly.triangle(self._client, self._2d("tril"), k, lower=True)

    def diagonal(self, offset: int = 0) -> Matrix:
        """A diagonal, as a vector. Those above the main one are positive."""
        return tilewise._assembly.diagonal(self._client, self._2d("diagonal"), offset)

    def trace(self) -> Matrix:
        """The sum of the main diagonal."""
        return tilewise._reductions.reduce(self._client, "REDUCTION_TRACE", self._2d("trace"))

    def sum(self, axis: int | None = None, *, keepdims: bool = False) -> Matrix:
        """The sum of all elements, or along an axis, accumulated in double precision."""
        return self._reduce("REDUCTION_SUM", axis, keepdims)

    def mean(self, axis: int | None = None, *, keepdims: bool = False) -> Matrix:
        """The mean of all elements, or along an axis, accumulated in double precision."""
        return self._reduce("REDUCTION_MEAN", axis, keepdims)

    def norm(
        self,
        ord: tilewise._reductions.Order = None,
        axis: int | None = None,
        *,
        keepdims: bool = False,
    ) -> Matrix:
        """As `numpy.linalg.norm`, but with no overflow or underflow on the way.

        `ord` is "fro", 1 or inf for a matrix, and 2, 1 or inf for a vector or along an axis; the
        first is the default. "max" gives the largest magnitude.
        """
        return tilewise._reductions.norm(self._client, self._matrix, ord, axis, keepdims)

    @property
    def _matrix(self) -> Matrix:
        return cast("Matrix", self)

    @property
    def _client(self) -> Client:
        return self._matrix._resident.client

    def _2d(self, method: str) -> Matrix:
        if self._matrix.ndim != 2:
            raise errors.InvalidArgumentError(
                f"{method} needs a 2-D matrix, not the shape {self._matrix.shape}"
            )
        return self._matrix

    def _apply(self, function: str) -> Matrix:
        return tilewise._arithmetic.apply(self._client, function, self._matrix)

    def _reduce(self, reduction: str, axis: int | None, keepdims: bool) -> Matrix:
        return tilewise._reductions.reduce(self._client, reduction, self._matrix, axis, keepdims)
