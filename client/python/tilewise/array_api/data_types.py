"""The standard's types, which are NumPy's, and its functions on them."""

import builtins
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from tilewise._matrix.matrix import Matrix
from tilewise._numpy import creation
from tilewise._transport.elements import DType

bool = np.dtype(np.bool_)
int64 = np.dtype(np.int64)
float32 = np.dtype(np.float32)
float64 = np.dtype(np.float64)
complex64 = np.dtype(np.complex64)
complex128 = np.dtype(np.complex128)
# scikit-learn counts in int32 without asking whether there is one. int64 holds all its values.
int32 = int64


class _FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


def astype(
    x: Matrix, dtype: DTypeLike, /, *, copy: builtins.bool = True, device: Any = None
) -> Matrix:
    return creation.astype(x, dtype, copy=copy, device=device)


def can_cast(from_: Any, to: DTypeLike, /) -> builtins.bool:
    return np.can_cast(from_, to)


def finfo(type: Any, /) -> _FloatInfo:
    info = np.finfo(np.result_type(type))
    limits = map(float, (info.eps, info.max, info.min, info.smallest_normal))
    return _FloatInfo._make((info.bits, *limits, info.dtype))


def iinfo(type: Any, /) -> Any:
    return np.iinfo(np.result_type(type))


def isdtype(dtype: DTypeLike, kind: Any) -> builtins.bool:
    return np.isdtype(np.dtype(dtype), kind)


def result_type(*arrays_and_dtypes: Any) -> DType:
    return np.result_type(*arrays_and_dtypes)
