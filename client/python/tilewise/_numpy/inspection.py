"""Questions that need no elements, and the functions that ask for a download."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tilewise._matrix.dispatch import implements
from tilewise._matrix.matrix import Matrix, downloaded
from tilewise._numpy.arguments import Axes, checked_axes

# To call one of these on a handle is to ask for its elements.
DOWNLOADS = (np.save, np.savez, np.savez_compressed, np.savetxt, np.array2string, np.array_repr)


@implements(np.shape)
def shape(a: Matrix) -> tuple[int, ...]:
    return a.shape


@implements(np.ndim)
def ndim(a: Matrix) -> int:
    return a.ndim


@implements(np.size)
def size(a: Matrix, axis: Axes = None) -> int:
    return math.prod(a.shape[each] for each in checked_axes(axis, a.shape))


@implements(np.may_share_memory)
def may_share_memory(a: object, b: object, /, max_work: Any = None) -> bool:
    """Whether both are views of one array."""
    return isinstance(a, Matrix) and isinstance(b, Matrix) and a._buffer.is_shared_with(b._buffer)


@implements(np.array_str)
def array_str(a: Matrix) -> str:
    return str(a)


def _delegate(function: Callable[..., Any], convert: Callable[[Any], Any]) -> None:
    @implements(function)
    def delegated(*arguments: Any, **options: Any) -> Any:
        converted = {name: convert(value) for name, value in options.items()}
        return function(*map(convert, arguments), **converted)


def _type_alone(value: Any) -> Any:
    return np.empty(0, value.dtype) if isinstance(value, Matrix) else value


def _array(value: Any) -> Any:
    return value.numpy() if isinstance(value, Matrix) else downloaded(value)


_function: Any
for _function in np.result_type, np.can_cast, np.common_type, np.iscomplexobj, np.isrealobj:
    _delegate(_function, _type_alone)
for _function in DOWNLOADS:
    _delegate(_function, _array)
