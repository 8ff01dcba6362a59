"""Comparisons within a tolerance, tests for special values, and small element-wise formulas."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._graph.elementwise import broadcast
from tilewise._matrix.dispatch import implements
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import reductions
from tilewise._numpy.arguments import (
    Out,
    common_type,
    device_of,
    elementwise,
    first,
    handle,
    handles,
    into,
)


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Matrix:
    device, dtype = device_of(a, b, rtol, atol), common_type(a, b, 1.0)
    x, y = handle(a, device, dtype), handle(b, device, dtype)
    result: Matrix = (x == y) | (elementwise("isfinite", y) & (abs(x - y) <= atol + rtol * abs(y)))
    return result | _both_nan(x, y) if equal_nan else result


@implements(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    return bool(reductions.all(isclose(a, b, rtol, atol, equal_nan)))


@implements(np.array_equal)
def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    try:
        x, y = handles(a1, a2)
    except errors.ElementTypeError:  # No handle equals None, text or a 3-D array.
        return False
    if x.shape != y.shape:
        return False
    return bool(reductions.all((x == y) | _both_nan(x, y) if equal_nan else x == y))


@implements(np.array_equiv)
def array_equiv(a1: ArrayLike, a2: ArrayLike) -> bool:
    x, y = handles(a1, a2)
    try:
        broadcast(x.shape, y.shape)
    except errors.InvalidArgumentError:
        return False
    return bool(reductions.all(x == y))


@implements(np.isposinf)
def isposinf(x: ArrayLike, out: Out = None) -> Matrix:
    return into(out, _real(first(x, out)) == math.inf)


@implements(np.isneginf)
def isneginf(x: ArrayLike, out: Out = None) -> Matrix:
    return into(out, _real(first(x, out)) == -math.inf)


@implements(np.isreal)
def isreal(x: Matrix) -> Matrix:
    return x.imag == 0


@implements(np.iscomplex)
def iscomplex(x: Matrix) -> Matrix:
    return x.imag != 0


@implements(np.real_if_close)
def real_if_close(a: Matrix, tol: float = 100) -> Matrix:
    if a.dtype.kind != "c":
        return a
    limit = tol * np.finfo(a.dtype).eps if tol > 1 else tol
    return a.real if reductions.all(abs(a.imag) < limit) else a


@implements(np.nan_to_num)
def nan_to_num(
    x: Matrix, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Matrix:
    result = x._lazy_copy() if copy else x
    if x.dtype.kind in "fc":
        largest = np.finfo(x.dtype).max
        for part in (result.real, result.imag) if x.dtype.kind == "c" else [result]:
            values = part
            for found, value in (
                (elementwise("isnan", part), nan),
                (isposinf(part), largest if posinf is None else posinf),
                (isneginf(part), -largest if neginf is None else neginf),
            ):
                values = elementwise("where", found, handle(value, x.device, part.dtype), values)
            part[...] = values
    return result


@implements(np.angle)
def angle(z: Matrix, deg: bool = False) -> Matrix:
    radians = elementwise("arctan2", z.imag, z.real)
    return radians * (180 / math.pi) if deg else radians


@implements(np.sinc)
def sinc(x: Matrix) -> Matrix:
    phase = x * math.pi
    return elementwise("where", phase == 0, 1, elementwise("sin", phase) / phase)


def _real(x: Matrix) -> Matrix:
    if x.dtype.kind == "c":
        raise errors.ElementTypeError("a complex infinity has no sign; use .real, or np.isinf")
    return x


def _both_nan(x: Matrix, y: Matrix) -> Matrix:
    return elementwise("isnan", x) & elementwise("isnan", y)
