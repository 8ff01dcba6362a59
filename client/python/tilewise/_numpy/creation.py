"""New arrays. NumPy's functions that take no array come here through `like=`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tilewise import errors
from tilewise._functions import arrays
from tilewise._graph import indexing, steps
from tilewise._graph.elementwise import convert, operand
from tilewise._matrix import dispatch
from tilewise._matrix.device import Device
from tilewise._matrix.dispatch import implements
from tilewise._matrix.handle import assigned, check_cast, first_handle
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import manipulation
from tilewise._numpy.arguments import checked_shape, device_of, elementwise, first, handle, handles
from tilewise._transport.elements import any_checked_dtype, as_array, check_dimensions, stored_dtype
from tilewise._transport.options import diagonal_offset, integer
from tilewise.v1.elements_pb2 import TakeTriangle

Type = DTypeLike | None


def _creates[F: Callable[..., Any]](*functions: object) -> Callable[[F], F]:
    dispatch.CREATORS.update(functions)
    return implements(*functions)


def as_device(device: Any, *values: object) -> Device:
    """A device or a session as a device. None stands for that of the values."""
    if device is None:
        return device_of(*values)
    if not hasattr(device, "_graph"):
        raise errors.InvalidArgumentError(
            f"the device is {device!r}; give a session or a handle's .device, or download with "
            "np.asarray()"
        )
    return Device(device._graph)


@_creates(np.asarray, np.asanyarray)
def asarray(
    a: object, dtype: Type = None, order: Any = None, *, device: Any = None, copy: Any = None
) -> Matrix:
    target = None if dtype is None else any_checked_dtype(dtype)
    result = handle(a, as_device(device, a), target)
    if result is a:
        return _array(result._lazy_copy()) if copy else result
    if copy is False:
        raise errors.InvalidArgumentError("the elements cannot get there without a copy")
    return _array(result)


@_creates(np.array)
def array(object: object, dtype: Type = None, *, copy: Any = True, device: Any = None) -> Matrix:
    return asarray(object, dtype, device=device, copy=copy)


@implements(np.copy)
def copy(a: ArrayLike, order: str = "K", subok: bool = False) -> Matrix:
    return _array(first(a)._lazy_copy())


@implements(np.astype)
def astype(x: Matrix, dtype: DTypeLike, /, *, copy: bool = True, device: Any = None) -> Matrix:
    x = handle(x, as_device(device, x))
    if x.dtype != any_checked_dtype(dtype):
        return x.astype(dtype)
    return x._lazy_copy() if copy else x


@_creates(np.full)
def full(
    shape: Any, fill_value: Any, dtype: Type = None, order: str = "C", *, device: Any = None
) -> Matrix:
    place, sizes = as_device(device, fill_value), checked_shape(shape)
    target = None if dtype is None else any_checked_dtype(dtype)
    if first_handle([fill_value]) is None and not np.ndim(fill_value):
        value = as_array(fill_value)
        target = stored_dtype(value.dtype) if target is None else target
        check_cast(value.dtype, target)
        return _array(Matrix(indexing.full(place._graph, sizes, np.asarray(fill_value, target))))
    values = handle(fill_value, place, target)
    node = assigned(place._graph, values, values.dtype, sizes)
    return _array(Matrix(convert(indexing.broadcast_to(node, sizes), node.dtype)))


@_creates(np.zeros, np.empty)
def zeros(shape: Any, dtype: Type = None, order: str = "C", *, device: Any = None) -> Matrix:
    return full(shape, 0.0, dtype, device=device)


@_creates(np.ones)
def ones(shape: Any, dtype: Type = None, order: str = "C", *, device: Any = None) -> Matrix:
    return full(shape, 1.0, dtype, device=device)


@implements(np.full_like)
def full_like(
    a: Matrix,
    fill_value: Any,
    dtype: Type = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Matrix:
    sizes, target = a.shape if shape is None else shape, a.dtype if dtype is None else dtype
    return full(sizes, fill_value, target, device=as_device(device, a))


def _like(value: int) -> Callable[..., Matrix]:
    def like(
        a: Matrix,
        dtype: Type = None,
        order: str = "K",
        subok: bool = True,
        shape: Any = None,
        *,
        device: Any = None,
    ) -> Matrix:
        return full_like(a, value, dtype, shape=shape, device=device)

    return like


zeros_like = implements(np.zeros_like, np.empty_like)(_like(0))
ones_like = implements(np.ones_like)(_like(1))


@_creates(np.eye)
def eye(
    N: int, M: Any = None, k: int = 0, dtype: Type = None, order: str = "C", *, device: Any = None
) -> Matrix:
    place, target = as_device(device), any_checked_dtype(float if dtype is None else dtype)
    shape = checked_shape((N, N if M is None else M))
    if k == 0 and target.kind in "fc":
        return arrays.eye(place, *shape, dtype=target)
    return (_diagonal_numbers(place, shape) == diagonal_offset(k)).astype(target)


@_creates(np.identity)
def identity(n: int, dtype: Type = None, *, device: Any = None) -> Matrix:
    return eye(n, dtype=dtype, device=device)


@_creates(np.arange)
def arange(
    start: Any, stop: Any = None, step: Any = 1, dtype: Type = None, *, device: Any = None
) -> Matrix:
    place = as_device(device, start, stop, step)
    bounds = (0, start, step) if stop is None else (start, stop, step)
    start, stop, step = (x.item() if hasattr(x, "item") else x for x in bounds)
    are_whole = all(isinstance(x, int) for x in (start, stop, step))
    target = any_checked_dtype((int if are_whole else float) if dtype is None else dtype)
    if step == 0:
        raise errors.InvalidArgumentError("the step cannot be 0")
    count = len(range(start, stop, step)) if are_whole else math.ceil((stop - start) / step)
    counter = count_to(place, *checked_shape(max(count, 0)))
    if (start, step, target.kind) == (0, 1, "i"):
        return counter
    # As NumPy does, it rounds the first two elements and goes on by their difference.
    begin, second = np.array([start, start + step]).astype(target)
    return elementwise("add", counter.astype(target) * (second - begin), begin)


@implements(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Type = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    place, (count,) = as_device(device, start, stop), checked_shape(integer("num", num))
    given: list[Any] = [x if np.isscalar(x) else handle(x, place) for x in (start, stop)]
    working = stored_dtype(np.result_type(*[getattr(x, "dtype", x) for x in given], 1.0))
    begin, end = (handle(x, place, working) for x in given)
    span, gaps = end - begin, count - bool(endpoint)
    check_dimensions("the result", span.ndim + 1)
    counter = count_to(place, count)[(slice(None), *[None] * span.ndim)]
    step = span / gaps if gaps > 0 else span * math.nan
    result = counter.astype(working) * (step if gaps > 0 else span) + begin
    if endpoint and count > 1:
        result = elementwise("where", counter == gaps, end, result)
    if dtype is not None:
        result = (elementwise("floor", result) if np.dtype(dtype).kind == "i" else result).astype(
            dtype
        )
    result = manipulation.moveaxis(result, 0, axis) if axis else result
    return (result, step) if retstep else result


@implements(np.meshgrid)
def meshgrid(
    *xi: ArrayLike, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Matrix, ...]:
    if indexing not in ("xy", "ij"):
        raise errors.InvalidArgumentError(f"indexing is {indexing!r}; it must be 'xy' or 'ij'")
    check_dimensions("the grid", len(xi))
    grids = tuple(map(manipulation.ravel, handles(*xi))) if xi else ()
    if len(grids) == 2:
        x, y = grids
        grids = (x[None], y[:, None]) if indexing == "xy" else (x[:, None], y[None])
    if not sparse and grids:
        grids = manipulation.broadcast_arrays(*grids)
    return tuple(grid._lazy_copy() for grid in grids) if copy else grids


@implements(np.tril)
def tril(m: Matrix, k: int = 0) -> Matrix:
    return _triangle(m, True, diagonal_offset(k))


@implements(np.triu)
def triu(m: Matrix, k: int = 0) -> Matrix:
    return _triangle(m, False, diagonal_offset(k))


def count_to(device: Device, count: int) -> Matrix:
    """0, 1, …, count − 1."""
    return Matrix(indexing.arange(device._graph, count))


def _triangle(m: Matrix, lower: bool, offset: int) -> Matrix:
    if m.ndim == 1:  # NumPy takes it as each row of a square.
        m = manipulation.broadcast_to(m, m.shape * 2)
    m._2d("tril" if lower else "triu")
    if m.dtype.kind in "fc":
        message, node = TakeTriangle(lower=lower, offset=offset), operand(m._node, m.dtype)
        return Matrix(steps.record(m._graph, message, m.shape, m.dtype, a=node))
    numbers = _diagonal_numbers(m.device, m.shape)
    return elementwise("where", numbers <= offset if lower else numbers >= offset, m, False)


def _diagonal_numbers(device: Device, shape: tuple[int, ...]) -> Matrix:
    """j − i."""
    return count_to(device, shape[1]) - count_to(device, shape[0])[:, None]


def _array(matrix: Matrix) -> Matrix:
    """A 0-D array changes under `+=`, as a view does and a scalar does not."""
    return matrix if matrix.shape else matrix[...]
