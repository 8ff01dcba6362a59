"""The handle of a matrix on the pool."""

from __future__ import annotations

import functools
import math
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tilewise import _names, errors
from tilewise._comparison import ComparedByValue
from tilewise._download import download, in_one_generation
from tilewise._elements import Array, DType, checked_dtype
from tilewise._matrix_methods import MatrixMethods
from tilewise._options import Seconds, time_to_live
from tilewise._progress import Progress
from tilewise._resident import Resident
from tilewise._view import View
from tilewise.v1.job_pb2 import StepReport
from tilewise.v1.service_pb2 import PersistMatrixRequest


class Matrix(MatrixMethods, ComparedByValue):
    """An immutable matrix, vector or single number on the pool. A session's methods make these.

    Slices and transposes are views, and move no data. Naming or deleting a view never touches its
    source. An unnamed matrix is freed when its last handle and view are dropped. Thread-safe.
    """

    __slots__ = ("__weakref__", "_is_view", "_resident", "_view")
    # Makes NumPy leave `array @ handle` to us, and never download an operand unasked.
    __array_ufunc__ = None

    def __init__(self, resident: Resident, view: View | None = None) -> None:
        self._resident = resident
        self._view = view or resident.whole
        # Even if it shows the whole matrix as it is.
        self._is_view = view is not None

    @property
    def shape(self) -> tuple[int, ...]:
        return self._view.shape

    @property
    def ndim(self) -> int:
        return len(self._view.axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def dtype(self) -> DType:
        return self._resident.dtype

    @property
    def name(self) -> str | None:
        """The name that the matrix was given or found under. A view has none."""
        return None if self._is_view else self._resident.name

    @property
    def layout(self) -> str:
        """How the stored matrix is spread over the ranks."""
        return self._resident.layout

    @property
    def T(self) -> Matrix:
        """The transpose."""
        return Matrix(self._resident, self._view.transpose())

    @property
    def H(self) -> Matrix:
        """The conjugate transpose."""
        return self.T.conj()

    @property
    def report(self) -> StepReport | None:
        """Waits, then tells how the step that made the matrix ran. None for an upload."""
        return self.wait()._resident.report

    def conj(self) -> Matrix:
        """The complex conjugate, as a view."""
        view = self._view.conjugate() if self.dtype.kind == "c" else self._view
        return Matrix(self._resident, view)

    def copy(self) -> Matrix:
        """An unnamed matrix of its own with the same values, made on the pool."""
        return self._copy(self.dtype)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Matrix:
        """A copy in this type, made on the pool. `copy=False` gives a view if the type is right."""
        target = checked_dtype(dtype)
        if self.dtype.kind == "c" and target.kind != "c":
            raise errors.ElementTypeError(
                f"converting {self.dtype} to {target} would discard the imaginary part; use .real"
            )
        return self._copy(target) if copy or target != self.dtype else self[...]

    def wait(self) -> Self:
        """Blocks until the matrix is computed, and raises its job's error. Ctrl-C cancels it."""
        self._resident.wait()
        return self

    def numpy(self, out: Array | None = None) -> Array:
        """Waits for the matrix and downloads it, into a new array or into `out`.

        `out` may have any memory layout, and any type that holds the values without loss.
        """
        if out is None:
            out = np.empty(self.shape, self.dtype)
        else:
            self._check_output(out)
        self.wait()
        with Progress("download", self.nbytes) as progress:
            read = functools.partial(
                download, self._resident, self._view, np.asarray(out), progress.show
            )
            in_one_generation(self._resident, self.nbytes, read)
        return out

    def persist(self, name: str, ttl: Seconds | None = None) -> Matrix:
        """Waits for the matrix and names it, so that it outlives the session.

        It stays until it is deleted, another matrix takes the name, or `ttl` seconds pass. A view,
        or a matrix that has another name, is copied first. Returns the named matrix.
        """
        request = PersistMatrixRequest(name=name, ttl=time_to_live(name, ttl))
        source = self.copy() if self._is_view else self
        named = _names.persist(source.wait()._resident, request)
        return source if named is source._resident else Matrix(named)

    def __matmul__(self, other: ArrayLike) -> Matrix:
        return self._multiply(self, other)

    def __rmatmul__(self, other: ArrayLike) -> Matrix:
        return self._multiply(other, self)

    def __getitem__(self, key: object) -> Matrix:
        return Matrix(self._resident, self._view.index(key))

    def __len__(self) -> int:
        if not self.ndim:
            raise errors.ElementTypeError("a single number has no length")
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise errors.InvalidArgumentError(
                "a matrix on the pool cannot be viewed without a copy"
            )
        return np.asarray(self.numpy(), dtype)

    def __float__(self) -> float:
        if self.dtype.kind == "c":
            raise errors.ElementTypeError(f"a {self.dtype} number is not a float; use complex()")
        return float(self._item())

    def __complex__(self) -> complex:
        return complex(self._item())

    def __bool__(self) -> bool:
        return bool(self._item())

    def __reduce__(self) -> NoReturn:
        raise errors.ElementTypeError(
            "a handle cannot leave its session; name the matrix with persist() and pass the name"
        )

    def __copy__(self) -> Matrix:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Matrix:
        return self.copy()

    def __repr__(self) -> str:
        resident = self._resident
        stored = repr(resident.name) if resident.name else f"#{resident.id}"
        return (
            f"<tilewise.Matrix {'view of ' if self._is_view else ''}{stored}: "
            f"shape {self.shape}, {self.dtype}, {self.layout} layout, "
            f"on {resident.client.connection.address}>"
        )

    # Operations take and return `Matrix`, so they can only be imported once it exists.
    def _multiply(self, a: ArrayLike, b: ArrayLike) -> Matrix:
        from tilewise._blas import multiply

        return multiply(self._resident.client, a, b)

    def _copy(self, dtype: DType) -> Matrix:
        from tilewise._blas import copy

        return copy(self, dtype)

    def _item(self) -> Any:
        if self.size != 1:
            raise errors.InvalidArgumentError(
                f"a matrix of shape {self.shape} is not a single number"
            )
        return self.numpy().item()

    def _check_output(self, out: object) -> None:
        if not isinstance(out, np.ndarray):
            raise errors.ElementTypeError(f"out is a {type(out).__name__}; it must be an array")
        if out.shape != self.shape:
            raise errors.InvalidArgumentError(
                f"out has shape {out.shape} but the matrix has shape {self.shape}"
            )
        if out.dtype.kind not in "fc" or not np.can_cast(self.dtype, out.dtype):
            raise errors.ElementTypeError(f"out is {out.dtype}, which cannot hold {self.dtype}")
        if not out.flags.writeable:
            raise errors.InvalidArgumentError("out is read-only")
