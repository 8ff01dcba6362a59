"""A session's methods that create and combine matrices."""

from collections.abc import Iterable

from numpy.typing import ArrayLike, DTypeLike

from tilewise import _arithmetic, _assembly, _reductions
from tilewise._assembly import Law, Shape
from tilewise._client import Client
from tilewise._matrix import Matrix
from tilewise._options import Layout


class ArrayMethods:
    """A base of `Session` alone."""

    _client: Client

    def zeros(
        self, shape: Shape, dtype: DTypeLike = "float64", *, layout: Layout | None = None
    ) -> Matrix:
        """A matrix or vector of zeros, made on the pool."""
        return self.full(shape, 0, dtype, layout=layout)

    def ones(
        self, shape: Shape, dtype: DTypeLike = "float64", *, layout: Layout | None = None
    ) -> Matrix:
        """A matrix or vector of ones, made on the pool."""
        return self.full(shape, 1, dtype, layout=layout)

    def full(
        self,
        shape: Shape,
        value: complex,
        dtype: DTypeLike | None = None,
        *,
        layout: Layout | None = None,
    ) -> Matrix:
        """A matrix or vector of one value, by default in the value's type."""
        return _assembly.fill(self._client, shape, value, dtype, layout)

    def eye(
        self,
        rows: int,
        cols: int | None = None,
        *,
        dtype: DTypeLike = "float64",
        layout: Layout | None = None,
    ) -> Matrix:
        """Ones on the diagonal and zeros elsewhere. Square unless `cols` is given."""
        shape = rows, rows if cols is None else cols
        return _assembly.fill(self._client, shape, 0, dtype, layout, diagonal=1)

    def diag(self, vector: ArrayLike, *, layout: Layout | None = None) -> Matrix:
        """The square matrix with a vector on its diagonal and zeros elsewhere."""
        return _assembly.diag(self._client, vector, layout)

    def random(
        self,
        shape: Shape,
        *,
        seed: int | None = None,
        dtype: DTypeLike = "float64",
        law: Law = "normal",
        layout: Layout | None = None,
    ) -> Matrix:
        """Standard normal elements, or uniform ones on [0, 1), made on the pool.

        One seed gives the same bits on every pool and device; without one, each call differs. Real
        and imaginary parts each follow the law.
        """
        return _assembly.random(self._client, shape, seed, dtype, law, layout)

    def combine(
        self,
        a: ArrayLike,
        b: ArrayLike | None = None,
        *,
        alpha: complex = 1,
        beta: complex = 1,
        gamma: complex = 0,
        layout: Layout | None = None,
    ) -> Matrix:
        """Submits α·a + β·b + γ·I as one pass over memory, with NumPy's broadcasting."""
        return _arithmetic.combine(self._client, a, b, alpha, beta, gamma, layout)

    def concatenate(
        self, parts: Iterable[ArrayLike], axis: int = 0, *, layout: Layout | None = None
    ) -> Matrix:
        """Submits up to 1,000 matrices or vectors, joined along an axis."""
        return _assembly.concatenate(self._client, parts, axis, layout)

    def vdot(self, a: ArrayLike, b: ArrayLike) -> Matrix:
        """Submits the sum of conj(a)·b over all elements, accumulated in double precision."""
        return _reductions.vdot(self._client, a, b)
