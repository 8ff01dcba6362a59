"""Ufuncs with their options, and their methods `reduce`, `accumulate`, `outer` and `at`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tilewise import errors
from tilewise._graph.elementwise import FUNCTIONS
from tilewise._matrix import dispatch, keys
from tilewise._matrix.choice import Choice
from tilewise._matrix.device import Device
from tilewise._matrix.dispatch import implements
from tilewise._matrix.handle import check_cast, check_output, first_handle
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import creation, manipulation, reductions, selection, sorting
from tilewise._numpy.arguments import (
    Axes,
    along,
    checked_axes,
    device_of,
    elementwise,
    first,
    handle,
    into,
)
from tilewise._numpy.manipulation import pick
from tilewise._transport.elements import any_checked_dtype, check_dimensions, stored_dtype
from tilewise._transport.options import checked_axis

Type = DTypeLike | None
Outs = tuple[Any, ...]

# The ufuncs of scipy.special that the pool has.
SPECIAL = ("erf", "erfc", "expit", "gammaln")
# These may combine elements in any grouping.
_ASSOCIATIVE = """
    add multiply maximum minimum fmax fmin logaddexp logaddexp2 hypot gcd bitwise_and bitwise_or
    bitwise_xor logical_and logical_or logical_xor
"""
ASSOCIATIVE = frozenset(_ASSOCIATIVE.split())
_REDUCTIONS: dict[str, Callable[..., Matrix]] = {
    "maximum": reductions.max,
    "minimum": reductions.min,
    "add": reductions.sum,
    "multiply": reductions.prod,
}


@implements(np.ufunc)
def call(
    ufunc: np.ufunc,
    *inputs: Any,
    out: Outs = (),
    where: Any = True,
    dtype: Type = None,
    casting: str = "same_kind",
    order: str = "K",
    subok: bool = True,
    **options: Any,
) -> Any:
    name, device = ufunc.__name__, device_of(inputs, out, where)
    is_elementwise = FUNCTIONS.get(name) is ufunc or name in SPECIAL
    if not is_elementwise and ufunc not in dispatch.IMPLEMENTATIONS:
        raise dispatch.unsupported(name)
    if is_elementwise and options:
        raise dispatch.unsupported(f"{name} with {', '.join(options)}=")
    if dtype is not None:
        inputs = _converted(ufunc, inputs, any_checked_dtype(dtype), casting, device)
    elif first_handle(inputs) is None:
        inputs = tuple(handle(each, device) for each in inputs)
    computed: Any = (
        elementwise(name, *inputs)
        if is_elementwise
        else dispatch.call(ufunc, name, inputs, options)
    )
    results = list(computed) if ufunc.nout > 1 else [computed]
    for position, target in enumerate(out):
        if target is not None:
            check_output(name, results[position], target, casting)
            selection.store(target, results[position], where)
            results[position] = target
    return tuple(results) if ufunc.nout > 1 else results[0]


@implements(np.divmod)
def divmod(x1: ArrayLike, x2: ArrayLike) -> tuple[Matrix, Matrix]:
    return elementwise("floor_divide", x1, x2), elementwise("remainder", x1, x2)


@implements(np.modf)
def modf(x: ArrayLike) -> tuple[Matrix, Matrix]:
    whole = elementwise("copysign", elementwise("trunc", x), x)
    fraction = elementwise("where", elementwise("isinf", whole), 0, x - whole)
    return elementwise("copysign", fraction, x), whole


@implements(np.ufunc.outer)
def outer(ufunc: np.ufunc, a: Any, b: Any, **options: Any) -> Any:
    device = device_of(a, b, *options.values())
    x, y = handle(a, device), handle(b, device)
    check_dimensions(f"{ufunc.__name__}.outer", x.ndim + y.ndim)
    return call(ufunc, x[:, None] if x.ndim == y.ndim == 1 else x, y, **options)


@implements(np.ufunc.reduce)
def reduce(
    ufunc: np.ufunc,
    array: ArrayLike,
    axis: Axes = 0,
    dtype: Type = None,
    out: Outs = (None,),
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Matrix:
    name = _associative(ufunc, "reduce")
    x = _operand(ufunc, first(array, out, where), dtype)
    axis = None if not x.ndim and axis in (0, -1) else axis
    if known := _REDUCTIONS.get(name):
        result = known(x, axis, keepdims=keepdims, initial=initial, where=where)
        return into(out[0], handle(result, x.device, dtype))
    axes, shape = checked_axes(axis, x.shape), reductions.reduced_shape(x, axis, keepdims)
    start = ufunc.identity if initial is None else initial
    is_empty = not math.prod(x.shape[each] for each in axes)
    if start is None and (where is not True or is_empty):
        raise errors.InvalidArgumentError(f"{name} has no identity, so it needs initial= here")
    if is_empty:
        return into(out[0], creation.full(shape, start, x.dtype, device=x.device))
    if where is not True:
        neutral = start if ufunc.identity is None else ufunc.identity
        x = reductions.masked(x, where, handle(neutral, x.device, x.dtype))
    for each in axes:
        x = _halved(name, x, each)
    result = x.copy() if start is None else elementwise(name, x, handle(start, x.device, x.dtype))
    return into(out[0], Matrix(result._in_shape(shape)._node))


@implements(np.ufunc.accumulate)
def accumulate(
    ufunc: np.ufunc, array: ArrayLike, axis: int = 0, dtype: Type = None, out: Outs = (None,)
) -> Matrix:
    name = _associative(ufunc, "accumulate")
    x = _operand(ufunc, first(array, out), dtype)
    if not x.ndim:
        raise errors.ElementTypeError("a single number cannot be accumulated")
    axis = checked_axis(axis, x.shape)
    if name in ("add", "multiply"):
        return (reductions.cumsum if name == "add" else reductions.cumprod)(x, axis, dtype, out[0])
    return into(out[0], _doubled(name, x._lazy_copy(), axis))


@implements(np.ufunc.at)
def at(ufunc: np.ufunc, a: Any, indices: Any, b: Any = None) -> None:
    if ufunc is np.subtract:
        return at(np.add, a, indices, np.negative(b))
    name, x = _associative(ufunc, "at"), first(a, indices, b)
    values = handle(b, x.device)
    check_cast(values.dtype, x.dtype)
    items = keys.parse(indices, x.shape)
    adds_alike = (
        name == "add" and x.dtype.kind != "b" and np.can_cast(values.dtype, x.dtype, "same_kind")
    )
    with x._graph.lock_for_writes():
        if not any(map(keys.is_array, items)):
            x[indices] = elementwise(name, x[indices], values)
        elif adds_alike:
            x._put(Choice(x._graph, items, x.shape), values, accumulate=True)
        elif np.can_cast(
            elementwise(name, x.flat[:0], values.flat[:0]).dtype, x.dtype, "same_kind"
        ):
            _combine_at(name, x, indices, values)
        else:
            raise dispatch.unsupported(f"{name}.at of {values.dtype} into {x.dtype}")
    if x is not a:
        into(a, x)
    return None


def _combine_at(name: str, x: Matrix, indices: Any, values: Matrix) -> None:
    """Sorts the values by their places. The last of each place combines them all, and stays."""
    places = creation.count_to(x.device, x.size)._in_shape(x.shape)[indices]
    values = manipulation.ravel(manipulation.broadcast_to(values, places.shape))
    order = sorting.argsort(places, None)
    places, values = pick(manipulation.ravel(places), order), pick(values, order)
    values = values.astype(elementwise(name, x.flat[:0], values[:0]).dtype)
    x.flat[places] = elementwise(name, x.flat[places], _doubled(name, values, 0, places))


def _halved(name: str, x: Matrix, axis: int) -> Matrix:
    """Combines the halves of an axis until one line is left."""
    while (size := x.shape[axis]) > 1:
        half = size // 2
        front, back, odd = (
            x[along(axis, slice(*ends))] for ends in ((0, half), (half, 2 * half), (2 * half, size))
        )
        x = elementwise(name, front, back)
        x = manipulation.concatenate([x, odd], axis) if size % 2 else x
    return x


def _doubled(name: str, x: Matrix, axis: int, groups: Matrix | None = None) -> Matrix:
    """Running results, within runs of equal `groups`. Each pass doubles how far they look back."""
    reach = 1
    while reach < x.shape[axis]:
        earlier, later = along(axis, slice(-reach)), along(axis, slice(reach, None))
        joined = elementwise(name, x[earlier], x[later])
        if groups is not None:
            joined = elementwise("where", groups[earlier] == groups[later], joined, x[later])
        x = manipulation.concatenate([x[along(axis, slice(reach))], joined], axis)
        reach *= 2
    return x


def _associative(ufunc: np.ufunc, method: str) -> str:
    name = ufunc.__name__
    if name not in ASSOCIATIVE or FUNCTIONS[name] is not ufunc:
        raise dispatch.unsupported(f"{name}.{method}")
    return name


def _operand(ufunc: np.ufunc, x: Matrix, dtype: Type) -> Matrix:
    """In the type in which NumPy combines its elements."""
    sample = np.zeros(1, x.dtype if dtype is None else any_checked_dtype(dtype))
    return handle(x, x.device, stored_dtype(ufunc.reduce(sample, dtype=dtype).dtype))


def _converted(ufunc: np.ufunc, inputs: Outs, dtype: Any, casting: Any, device: Device) -> Outs:
    """In the types that give results of `dtype`."""
    given = [
        each if type(each) in (int, float, complex) else handle(each, device) for each in inputs
    ]
    kinds = [getattr(each, "dtype", type(each)) for each in given]
    signature = (*[None] * ufunc.nin, *[dtype] * ufunc.nout)
    found = ufunc.resolve_dtypes(
        (*kinds, *[None] * ufunc.nout), signature=signature, casting=casting
    )
    pairs = zip(given, found, strict=False)
    return tuple(handle(each, device, stored_dtype(kind)) for each, kind in pairs)
