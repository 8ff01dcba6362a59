"""Turns the arguments of NumPy's functions into handles, and their results into `out`."""

import enum
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tilewise import errors
from tilewise._graph.arrays import resident
from tilewise._graph.elementwise import apply
from tilewise._graph.node import Node
from tilewise._graph.operations import Shape
from tilewise._matrix.device import Device
from tilewise._matrix.handle import as_node, as_term, as_value, check_cast, first_handle
from tilewise._matrix.matrix import Matrix
from tilewise._transport.elements import Array, DType, check_dimensions, stored_dtype
from tilewise._transport.options import MAX_EXTENT, checked_axis, integer

Axes = int | tuple[int, ...] | None
Out = Matrix | Array | None


class Absent(enum.Enum):
    """The default of a parameter for which None means something else."""

    VALUE = enum.auto()


ABSENT: Any = Absent.VALUE


def device_of(*values: object) -> Device:
    """That of the first handle among the values, or in their lists and tuples."""
    if (found := first_handle(values)) is None:
        raise errors.ElementTypeError("no argument is a handle; upload one, or give device=session")
    return found.device


def handles(*values: object) -> list[Matrix]:
    """Each value as a handle, on the device of the first that is one."""
    device = device_of(*values)
    return [handle(value, device) for value in values]


def handles_beside(out: Out, *values: object) -> list[Matrix]:
    """The same, where it may be `out` that brought the call here."""
    device = device_of(*values, out)
    return [handle(value, device) for value in values]


def handle(value: object, device: Device, dtype: DTypeLike | None = None) -> Matrix:
    """A handle as it is. A number, a list or an array goes to the pool, and integers stay so."""
    graph = device._graph
    if isinstance(value, Matrix):
        value._buffer.node.check_owner(graph)
        matrix = value
    elif dtype is None or isinstance(found := as_value(value), Node):
        matrix = Matrix(as_node(graph, value))
    else:
        check_cast(found.dtype, np.dtype(dtype))
        return Matrix(resident(graph, found, stored_dtype(np.dtype(dtype))))
    return matrix if dtype is None or matrix.dtype == dtype else matrix.astype(dtype)


def first(value: object, *others: object) -> Matrix:
    """The value as a handle, where it may be one of the others that brought the call here."""
    return value if isinstance(value, Matrix) else handle(value, device_of(value, *others))


def common_type(*values: Any) -> DType:
    """As `numpy.result_type`: a Python number takes the precision of the others."""
    kinds: list[Any] = [x if np.isscalar(x) else as_value(x).dtype for x in values]
    return stored_dtype(np.result_type(*kinds))


def elementwise(function: str, *arguments: object) -> Matrix:
    """A function of the graph's table, "where" or "clip". Python's numbers adapt, as in NumPy."""
    return Matrix(apply(device_of(*arguments)._graph, function, *map(as_term, arguments)))


def into(out: Any, result: Matrix) -> Matrix:
    """The result, or `out` once it holds the result. An array as `out` asks for a download."""
    if out is None:
        return result
    if out.shape != result.shape:
        raise errors.InvalidArgumentError(
            f"out has shape {out.shape} but the result has shape {result.shape}"
        )
    check_cast(result.dtype, out.dtype)
    out[...] = result if isinstance(out, Matrix) else result.numpy()
    return out  # type: ignore[no-any-return]


def checked_axes(axis: Axes | Iterable[int], shape: Shape) -> tuple[int, ...]:
    """Each counted from the first. None stands for all."""
    if axis is None:
        return tuple(range(len(shape)))
    axes = tuple([checked_axis(each, shape) for each in integers("an axis", axis)])
    if len(set(axes)) < len(axes):
        raise errors.InvalidArgumentError(f"the axes {axis} name one twice")
    return axes


def integers(what: str, value: Any) -> tuple[int, ...]:
    """One integer, or a sequence of them."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    return tuple([integer(what, n) for n in (value if isinstance(value, Iterable) else [value])])


def checked_shape(shape: Any) -> Shape:
    sizes = integers("a size", shape)
    check_dimensions(f"the shape {sizes}", len(sizes))
    if not all(0 <= size <= MAX_EXTENT for size in sizes):
        raise errors.InvalidArgumentError(f"the shape is {sizes}; each size must be 0 to 2**48")
    return sizes


def along(axis: int, key: object) -> tuple[object, ...]:
    """The key that applies this one to an axis."""
    return (*[slice(None)] * axis, key)
