"""The handle of a matrix on the pool."""

from __future__ import annotations

import math
import numbers
from typing import Any, Literal, NoReturn, Self

import numpy as np
from google.protobuf.message import Message
from numpy.typing import ArrayLike, DTypeLike

from tilewise import errors
from tilewise._graph import names, steps, transfer
from tilewise._graph.elementwise import FUNCTIONS, Term, apply, arithmetic, convert, reduce
from tilewise._graph.graph import Graph
from tilewise._graph.node import Node, Value, ViewNode
from tilewise._graph.product import matmul
from tilewise._matrix.comparison import RELATIONS, compare_numbers, may_hold_numbers
from tilewise._matrix.device import Device
from tilewise._transport.elements import Array, DType, as_array, checked_dtype
from tilewise._transport.options import Seconds, checked_axis, diagonal_offset, time_to_live
from tilewise.v1.elements_pb2 import Reduce, TakeDiagonal, TakeTriangle
from tilewise.v1.job_pb2 import StepReport
from tilewise.v1.service_pb2 import PersistMatrixRequest

NormOrder = float | Literal["fro", "max"] | None

_POWERS: dict[object, str] = {2: "square", 0.5: "sqrt"}
_FROBENIUS, _MAX, _ONE = "FROBENIUS_NORM", "MAX_NORM", "ONE_NORM"
_VECTOR_NORMS: dict[NormOrder, str] = {
    None: _FROBENIUS,
    1: _ONE,
    2: _FROBENIUS,
    math.inf: _MAX,
    "max": _MAX,
}
_MATRIX_NORMS: dict[NormOrder, str] = {
    None: _FROBENIUS,
    "fro": _FROBENIUS,
    1: _ONE,
    math.inf: "INFINITY_NORM",
    "max": _MAX,
}


class Matrix:
    """An immutable matrix, vector or single number on the pool. A session's methods make these.

    Arithmetic and reductions are recorded, and return without waiting. Slices and transposes are
    views, and move no data. Naming or deleting a view never touches its source. An unnamed matrix
    is freed when its last handle and view are dropped. Thread-safe.
    """

    __slots__ = ("__weakref__", "_node")
    # Makes subclasses of NumPy's array leave their operators to us, and not download an operand.
    __array_priority__ = 100

    def __init__(self, node: Node) -> None:
        self._node = node

    @property
    def _graph(self) -> Graph:
        return self._node.graph

    @property
    def device(self) -> Device:
        return Device(self._graph)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._node.shape

    @property
    def ndim(self) -> int:
        return self._node.ndim

    @property
    def size(self) -> int:
        return self._node.size

    @property
    def nbytes(self) -> int:
        return self._node.nbytes

    @property
    def dtype(self) -> DType:
        return self._node.dtype

    @property
    def name(self) -> str | None:
        """The name that the matrix was given or found under. A view has none."""
        return None if self._node.is_view else self._node.stored.name

    @property
    def layout(self) -> str:
        """How the stored matrix is spread over the ranks."""
        return self._node.stored.layout

    @property
    def T(self) -> Matrix:
        """The transpose."""
        return Matrix(ViewNode(self._node.stored, self._node.view.transpose()))

    @property
    def H(self) -> Matrix:
        """The conjugate transpose."""
        return self.T.conj()

    @property
    def report(self) -> StepReport | None:
        """Waits, then tells how the step that made the matrix ran. None for an upload."""
        return self.wait()._node.stored.result.report

    def conj(self) -> Matrix:
        """The complex conjugate, as a view."""
        return Matrix(self._node.conj())

    def copy(self) -> Matrix:
        """An unnamed matrix of its own with the same values, made on the pool."""
        return Matrix(convert(self._node, self.dtype))

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> Matrix:
        """A copy in this type, made on the pool. `copy=False` gives a view if the type is right."""
        target = self.dtype if np.dtype(dtype) == self.dtype else checked_dtype(dtype)
        if self.dtype.kind == "c" and target.kind != "c":
            raise errors.ElementTypeError(
                f"converting {self.dtype} to {target} would discard the imaginary part; use .real"
            )
        return Matrix(convert(self._node, target)) if copy or target != self.dtype else self[...]

    def wait(self) -> Self:
        """Blocks until the matrix is computed, and raises its job's error. Ctrl-C cancels it."""
        self._node.stored.wait()
        return self

    def numpy(self, out: Array | None = None) -> Array:
        """Waits for the matrix and downloads it, into a new array or into `out`.

        `out` may have any memory layout, and any type that holds the values without loss.
        """
        if out is not None:
            self._check_output(out)
        return transfer.download(self._node, out)

    def persist(self, name: str, ttl: Seconds | None = None) -> Matrix:
        """Waits for the matrix and names it, so that it outlives the session.

        It stays until it is deleted, another matrix takes the name, or `ttl` seconds pass. A view,
        or a matrix that has another name, is copied first. Returns the named matrix.
        """
        request = PersistMatrixRequest(name=name, ttl=time_to_live(name, ttl))
        source = self.copy() if self._node.is_view else self
        named = names.persist(source.wait()._node.stored, request)
        return source if named is source._node.stored else Matrix(named)

    def abs(self) -> Matrix:
        """The magnitude of each element."""
        return self._apply("absolute")

    __abs__ = abs

    @property
    def real(self) -> Matrix:
        """The real parts. Those of a real matrix are a view."""
        return self._apply("real") if self.dtype.kind == "c" else self[...]

    @property
    def imag(self) -> Matrix:
        """The imaginary parts."""
        return self._apply("imag")

    def sqrt(self) -> Matrix:
        """The square root of each element. That of a negative real number is NaN."""
        return self._apply("sqrt")

    def exp(self) -> Matrix:
        """e to the power of each element."""
        return self._apply("exp")

    def log(self) -> Matrix:
        """The natural logarithm of each element."""
        return self._apply("log")

    def logistic(self) -> Matrix:
        """1 / (1 + exp(−x)) of each element, without overflow."""
        return self._apply("logistic")

    def triu(self, k: int = 0) -> Matrix:
        """The matrix with zeros below diagonal `k`. Those above the main one are positive."""
        return self._2d("triu")._submit(TakeTriangle(lower=False, offset=diagonal_offset(k)), 2)

    def tril(self, k: int = 0) -> Matrix:
        """The matrix with zeros above diagonal `k`."""
        return self._2d("tril")._submit(TakeTriangle(lower=True, offset=diagonal_offset(k)), 2)

    def diagonal(self, offset: int = 0) -> Matrix:
        """A diagonal, as a vector. Those above the main one are positive."""
        return self._2d("diagonal")._submit(TakeDiagonal(offset=diagonal_offset(offset)), 1)

    def trace(self) -> Matrix:
        """The sum of the main diagonal."""
        return self._2d("trace")._submit(Reduce(reduction="REDUCTION_TRACE"), 0)

    def sum(self, axis: int | None = None, *, keepdims: bool = False) -> Matrix:
        """The sum of all elements, or along an axis, accumulated in double precision."""
        return self._reduce("SUM", axis, keepdims)

    def mean(self, axis: int | None = None, *, keepdims: bool = False) -> Matrix:
        """The mean of all elements, or along an axis, accumulated in double precision."""
        return self._reduce("MEAN", axis, keepdims)

    def norm(
        self, ord: NormOrder = None, axis: int | None = None, *, keepdims: bool = False
    ) -> Matrix:
        """As `numpy.linalg.norm`, but with no overflow or underflow on the way.

        `ord` is "fro", 1 or inf for a matrix, and 2, 1 or inf for a vector or along an axis; the
        first is the default. "max" gives the largest magnitude.
        """
        of_matrix = self.ndim == 2 and axis is None
        norms = _MATRIX_NORMS if of_matrix else _VECTOR_NORMS
        if ord not in norms:
            raise errors.InvalidArgumentError(
                f"ord is {ord!r}; for a {'matrix' if of_matrix else 'vector'} it must be one of "
                + ", ".join(map(repr, norms))
            )
        if norms[ord] in (_FROBENIUS, _MAX):
            return self._reduce(norms[ord], axis, keepdims)
        if of_matrix:
            return self._submit(Reduce(reduction=f"REDUCTION_{norms[ord]}"), 2 * bool(keepdims))
        magnitudes = self.abs() if self.dtype.kind in "fc" else self.astype(float).abs()
        return magnitudes.sum(axis, keepdims=keepdims)

    def __add__(self, other: ArrayLike) -> Matrix:
        return Matrix(arithmetic("add", self._node, as_term(other)))

    __radd__ = __add__

    def __sub__(self, other: ArrayLike) -> Matrix:
        return Matrix(arithmetic("subtract", self._node, as_term(other)))

    def __rsub__(self, other: ArrayLike) -> Matrix:
        return Matrix(arithmetic("subtract", self._node, as_term(other), reflected=True))

    def __mul__(self, other: ArrayLike) -> Matrix:
        return Matrix(arithmetic("multiply", self._node, as_term(other)))

    __rmul__ = __mul__

    def __truediv__(self, other: ArrayLike) -> Matrix:
        return Matrix(arithmetic("divide", self._node, as_term(other)))

    def __rtruediv__(self, other: ArrayLike) -> Matrix:
        return Matrix(arithmetic("divide", self._node, as_term(other), reflected=True))

    def __pow__(self, exponent: float) -> Matrix:
        if not isinstance(exponent, int | float) or exponent not in _POWERS:
            raise errors.ElementTypeError(
                f"the exponent is {exponent!r}; the pool has ** 2 and ** 0.5, and exp and log"
            )
        inexact = isinstance(exponent, float) and self.dtype.kind in "bi"
        return (self.astype(float) if inexact else self)._apply(_POWERS[exponent])

    def __neg__(self) -> Matrix:
        return self._apply("negative")

    def __pos__(self) -> Matrix:
        return self.copy()

    def __matmul__(self, other: ArrayLike) -> Matrix:
        return Matrix(matmul(self._node.graph, self._node, as_value(other)))

    def __rmatmul__(self, other: ArrayLike) -> Matrix:
        return Matrix(matmul(self._node.graph, as_value(other), self._node))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """Runs NumPy's functions on the pool, and never downloads an operand unasked."""
        name = ufunc.__name__
        if method == "__call__" and not options:
            if name in RELATIONS:
                return self._compare(name, *inputs)
            if FUNCTIONS.get(name) is ufunc:
                return Matrix(apply(self._node.graph, name, *map(as_term, inputs)))
            if ufunc is np.matmul:
                return Matrix(matmul(self._node.graph, *map(as_value, inputs)))
        call = name if method == "__call__" else f"{name}.{method}"
        given = f" with {', '.join(options)}=" if options else ""
        raise errors.ElementTypeError(
            f"the pool cannot run {call}{given}; download the operands with .numpy()"
        )

    def __eq__(self, other: object) -> Any:
        return self._compare("equal", self, other)

    def __ne__(self, other: object) -> Any:
        return self._compare("not_equal", self, other)

    def __lt__(self, other: object) -> Any:
        return self._compare("less", self, other)

    def __le__(self, other: object) -> Any:
        return self._compare("less_equal", self, other)

    def __gt__(self, other: object) -> Any:
        return self._compare("greater", self, other)

    def __ge__(self, other: object) -> Any:
        return self._compare("greater_equal", self, other)

    def __contains__(self, value: object) -> bool:
        found = self == value
        return bool(found.sum() if isinstance(found, Matrix) else found)

    def __hash__(self) -> int:
        # `total in {15, 16}` would be False whatever its value.
        if self.size == 1:
            raise errors.ElementTypeError(
                "a handle on a single number is not hashable; use float(handle) as the key for its "
                "value, or id(handle) for the handle"
            )
        return object.__hash__(self)

    def __getitem__(self, key: object) -> Matrix:
        return Matrix(self._node[key])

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

    def __int__(self) -> int:
        return int(self._item() if self.dtype.kind in "bi" else float(self))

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
        return repr(self._node)

    def _submit(self, operation: Message, ndim: int) -> Matrix:
        return Matrix(*steps.submit(self._graph, operation, [ndim], a=self._node))

    def _apply(self, function: str) -> Matrix:
        return Matrix(apply(self._node.graph, function, self._node))

    def _reduce(self, reduction: str, axis: int | None, keepdims: bool) -> Matrix:
        axis = None if axis is None else checked_axis(axis, self.shape)
        return Matrix(reduce(self._node, reduction, axis, keepdims))

    def _compare(self, relation: str, *sides: Any) -> Any:
        """A Python bool for single elements, and otherwise a handle of them."""
        if not all(map(may_hold_numbers, sides)):
            return NotImplemented
        terms = [side if isinstance(side, numbers.Number) else as_value(side) for side in sides]
        if all(getattr(term, "size", 1) == 1 for term in terms):
            return compare_numbers(relation, terms)
        return Matrix(apply(self._node.graph, relation, *map(as_term, sides)))

    def _2d(self, method: str) -> Matrix:
        if self.ndim != 2:
            raise errors.InvalidArgumentError(
                f"{method} needs a 2-D matrix, not the shape {self.shape}"
            )
        return self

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
        if out.dtype.kind not in f"fc{self.dtype.kind}" or not np.can_cast(self.dtype, out.dtype):
            raise errors.ElementTypeError(f"out is {out.dtype}, which cannot hold {self.dtype}")
        if not out.flags.writeable:
            raise errors.InvalidArgumentError("out is read-only")


def as_value(value: object) -> Value:
    """A handle's node, or anything else as a checked array."""
    return value._node if isinstance(value, Matrix) else as_array(value)


def as_term(value: object) -> Term:
    """Like `as_value`, but a Python number stays one. NumPy's scalars keep their precision."""
    if isinstance(value, Matrix):
        return value._node
    if type(value) in (float, int, complex, bool):
        return value  # type: ignore[return-value]
    return as_array(value)
