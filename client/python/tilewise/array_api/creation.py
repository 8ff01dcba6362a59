"""The standard's creation functions. `device` is a session, or a handle's `device`."""

from typing import Any

import numpy as np

from tilewise._matrix.matrix import Matrix
from tilewise._numpy import creation
from tilewise._numpy.creation import Type

Shape = int | tuple[int, ...]


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: Type = None,
    device: Any = None,
) -> Matrix:
    return creation.arange(start, stop, step, dtype, device=device)


def asarray(
    obj: object, /, *, dtype: Type = None, device: Any = None, copy: bool | None = None
) -> Matrix:
    """Unlike `Session.upload`, it keeps integers and truths."""
    return creation.asarray(obj, dtype, device=device, copy=copy)


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Matrix:
    return asarray(x if isinstance(x, Matrix) else np.from_dlpack(x), device=device, copy=copy)


def eye(
    n_rows: int, n_cols: int | None = None, /, *, k: int = 0, dtype: Type = None, device: Any = None
) -> Matrix:
    return creation.eye(n_rows, n_cols, k, dtype, device=device)


def full(shape: Shape, fill_value: complex, *, dtype: Type = None, device: Any = None) -> Matrix:
    return creation.full(shape, fill_value, dtype, device=device)


def full_like(
    x: Matrix, /, fill_value: complex, *, dtype: Type = None, device: Any = None
) -> Matrix:
    return creation.full_like(x, fill_value, dtype, device=device)


def empty(shape: Shape, *, dtype: Type = None, device: Any = None) -> Matrix:
    return creation.zeros(shape, dtype, device=device)


def empty_like(x: Matrix, /, *, dtype: Type = None, device: Any = None) -> Matrix:
    return creation.zeros_like(x, dtype, device=device)


def zeros(shape: Shape, *, dtype: Type = None, device: Any = None) -> Matrix:
    return creation.zeros(shape, dtype, device=device)


def zeros_like(x: Matrix, /, *, dtype: Type = None, device: Any = None) -> Matrix:
    return creation.zeros_like(x, dtype, device=device)


def ones(shape: Shape, *, dtype: Type = None, device: Any = None) -> Matrix:
    return creation.ones(shape, dtype, device=device)


def ones_like(x: Matrix, /, *, dtype: Type = None, device: Any = None) -> Matrix:
    return creation.ones_like(x, dtype, device=device)


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: Type = None,
    device: Any = None,
    endpoint: bool = True,
) -> Matrix:
    spaced: Matrix = creation.linspace(start, stop, num, endpoint, dtype=dtype, device=device)
    return spaced


def meshgrid(*arrays: Matrix, indexing: str = "xy") -> tuple[Matrix, ...]:
    return creation.meshgrid(*arrays, indexing=indexing)


def tril(x: Matrix, /, *, k: int = 0) -> Matrix:
    return creation.tril(x._2d("tril"), k)


def triu(x: Matrix, /, *, k: int = 0) -> Matrix:
    return creation.triu(x._2d("triu"), k)
