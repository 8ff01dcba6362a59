"""An array's usual methods. Most are the pool's version of NumPy's function of that name."""

import math
from collections.abc import Callable
from typing import Any, Literal, Protocol, Self

import numpy as np
from google.protobuf.message import Message
from numpy.typing import DTypeLike

from tilewise import errors
from tilewise._graph import steps
from tilewise._graph.elementwise import convert, reduce
from tilewise._matrix import dispatch
from tilewise._matrix.handle import check_cast
from tilewise._matrix.operators import Operators
from tilewise._matrix.subscripts import Subscripts
from tilewise._transport.elements import any_checked_dtype
from tilewise._transport.options import checked_axis
from tilewise.v1.elements_pb2 import Reduce

NormOrder = float | Literal["fro", "max"] | None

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


def _call(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    return dispatch.call(function, function.__name__, arguments, options)


class _Method(Protocol):
    def __get__[H](self, instance: H, owner: type, /) -> Callable[..., H]: ...


def _numpy(function: Callable[..., Any]) -> _Method:
    name = function.__name__

    def method(self: Any, /, *arguments: Any, **options: Any) -> Any:
        return dispatch.call(function, name, (self, *arguments), options)

    method.__name__, method.__doc__ = name, f"As `numpy.{name}`, on the pool."
    return method


class Methods(Subscripts, Operators):
    __slots__ = ()

    all = _numpy(np.all)
    any = _numpy(np.any)
    argmax = _numpy(np.argmax)
    argmin = _numpy(np.argmin)
    argsort = _numpy(np.argsort)
    clip = _numpy(np.clip)
    cumprod = _numpy(np.cumprod)
    cumsum = _numpy(np.cumsum)
    diagonal = _numpy(np.diagonal)
    dot = _numpy(np.dot)
    max = _numpy(np.max)
    mean = _numpy(np.mean)
    min = _numpy(np.min)
    prod = _numpy(np.prod)
    ravel = _numpy(np.ravel)
    repeat = _numpy(np.repeat)
    round = _numpy(np.round)
    searchsorted = _numpy(np.searchsorted)
    squeeze = _numpy(np.squeeze)
    std = _numpy(np.std)
    sum = _numpy(np.sum)
    swapaxes = _numpy(np.swapaxes)
    take = _numpy(np.take)
    trace = _numpy(np.trace)
    tril = _numpy(np.tril)
    triu = _numpy(np.triu)
    var = _numpy(np.var)

    def astype(
        self, dtype: DTypeLike, order: str = "K", casting: Any = "unsafe", *, copy: bool = True
    ) -> Self:
        """A copy in this type, made on the pool. `copy=False` gives a view if the type is right."""
        target = any_checked_dtype(dtype)
        check_cast(self.dtype, target)
        if not np.can_cast(self.dtype, target, casting):
            raise errors.ElementTypeError(f"{self.dtype} to {target} is no {casting!r} cast")
        if copy or target != self.dtype:
            return type(self)(convert(self._node, target))
        return self[...]

    def reshape(self, *shape: Any, **options: Any) -> Any:
        """As `numpy.reshape`: a view where NumPy gives one."""
        sizes = shape[0] if len(shape) == 1 else shape
        return _call(np.reshape, self, sizes, **options)

    def transpose(self, *axes: Any) -> Any:
        """As `numpy.transpose`: a view."""
        return _call(np.transpose, self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self, order: Any = "C") -> Any:
        """The elements as a vector of its own."""
        return _call(np.ravel, self._lazy_copy(), order)

    def compress(self, condition: Any, axis: int | None = None, out: Any = None) -> Any:
        """As `numpy.compress`."""
        return _call(np.compress, condition, self, axis, out)

    def nonzero(self) -> tuple[Self, ...]:
        """The positions of the elements that are not 0, along each axis."""
        return tuple(_call(np.nonzero, self))

    def put(self, indices: Any, values: Any, mode: str = "raise") -> None:
        """As `numpy.put`."""
        _call(np.put, self, indices, values, mode)

    def fill(self, value: object) -> None:
        """Sets every element."""
        self[...] = value

    def sort(self, axis: int = -1, kind: Any = None, *, stable: bool | None = None) -> None:
        """Sorts it in place."""
        self[...] = _call(np.sort, self, checked_axis(axis, self.shape), kind, stable=stable)

    def abs(self) -> Self:
        """The magnitude of each element."""
        return self._apply("absolute", self)

    def sqrt(self) -> Self:
        """The square root of each element. That of a negative real number is NaN."""
        return self._apply("sqrt", self)

    def exp(self) -> Self:
        """e to the power of each element."""
        return self._apply("exp", self)

    def log(self) -> Self:
        """The natural logarithm of each element."""
        return self._apply("log", self)

    def logistic(self) -> Self:
        """1 / (1 + exp(−x)) of each element, without overflow."""
        return self._apply("logistic", self)

    def norm(
        self, ord: NormOrder = None, axis: int | None = None, *, keepdims: bool = False
    ) -> Self:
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
        return magnitudes._reduce("SUM", axis, keepdims)

    def _submit(self, operation: Message, ndim: int) -> Self:
        return type(self)(*steps.submit(self._graph, operation, [ndim], a=self._node))

    def _reduce(self, reduction: str, axis: int | None, keepdims: bool) -> Self:
        axis = None if axis is None else checked_axis(axis, self.shape)
        return type(self)(reduce(self._node, reduction, axis, keepdims))
