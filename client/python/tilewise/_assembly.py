"""New matrices, and matrices made from parts of others."""

import secrets
from collections.abc import Iterable, Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tilewise import errors
from tilewise._client import Client
from tilewise._elements import ELEMENT_TYPES, checked_dtype, pool_dtype
from tilewise._matrix import Matrix
from tilewise._options import Layout
from tilewise._reductions import checked_axis, integer
from tilewise._steps import as_value, number, submit
from tilewise.v1.elements_pb2 import (
    Concatenate,
    Fill,
    MakeDiagonal,
    Random,
    TakeDiagonal,
    TakeTriangle,
)
from tilewise.v1.job_pb2 import Step
from tilewise.v1.operand_pb2 import Operand

Shape = int | Sequence[int]
Law = Literal["normal", "uniform"]

_MAX_EXTENT = 1 << 48
_MAX_PARTS = 1000


def fill(
    client: Client,
    shape: Shape,
    value: complex,
    dtype: DTypeLike | None,
    layout: Layout | None,
    diagonal: float | None = None,
) -> Matrix:
    ndim, rows, cols = _sizes(shape)
    if np.ndim(value):
        raise errors.InvalidArgumentError("the value must be a single number; upload an array")
    element = pool_dtype(np.asarray(value).dtype) if dtype is None else checked_dtype(dtype)
    message = Fill(
        type=ELEMENT_TYPES[element],
        rows=rows,
        cols=cols,
        value=number(complex(value)),
        diagonal=None if diagonal is None else number(diagonal),
    )
    return submit(client, lambda: Step(fill=message), [], ndims=[ndim], layout=layout)[0]


def random(
    client: Client,
    shape: Shape,
    seed: int | None,
    dtype: DTypeLike,
    law: Law,
    layout: Layout | None,
) -> Matrix:
    ndim, rows, cols = _sizes(shape)
    seed = secrets.randbits(64) if seed is None else integer("the seed", seed)
    if not 0 <= seed < 1 << 64:
        raise errors.InvalidArgumentError(f"the seed is {seed}; it must be from 0 to 2**64 - 1")
    if law not in get_args(Law):
        raise errors.InvalidArgumentError(
            f"the law {law!r} is not one of {', '.join(get_args(Law))}"
        )
    element = ELEMENT_TYPES[checked_dtype(dtype)]
    message = Random(type=element, rows=rows, cols=cols, seed=seed, law=f"LAW_{law.upper()}")
    return submit(client, lambda: Step(random=message), [], ndims=[ndim], layout=layout)[0]


def diag(client: Client, a: ArrayLike, layout: Layout | None) -> Matrix:
    value = as_value(a)
    if value.ndim != 1:
        raise errors.InvalidArgumentError(
            f"diag takes a vector, not the shape {value.shape}; .diagonal() reads a matrix's"
        )
    return submit(client, lambda a: Step(make_diagonal=MakeDiagonal(a=a)), [value], layout=layout)[
        0
    ]


def diagonal(client: Client, a: Matrix, offset: int) -> Matrix:
    offset = _offset(offset)

    def make_step(a: Operand) -> Step:
        return Step(take_diagonal=TakeDiagonal(a=a, offset=offset))

    return submit(client, make_step, [a], ndims=[1])[0]


def triangle(client: Client, a: Matrix, offset: int, *, lower: bool) -> Matrix:
    offset = _offset(offset)

    def make_step(a: Operand) -> Step:
        return Step(take_triangle=TakeTriangle(a=a, lower=lower, offset=offset))

    return submit(client, make_step, [a])[0]


def concatenate(
    client: Client, parts: Iterable[ArrayLike], axis: int, layout: Layout | None
) -> Matrix:
    values = [as_value(part) for part in parts]
    if not 1 <= len(values) <= _MAX_PARTS:
        raise errors.InvalidArgumentError(
            f"there are {len(values)} parts; give from 1 to {_MAX_PARTS}"
        )
    first = values[0].shape
    axis = checked_axis(axis, first)
    for position, shape in enumerate(value.shape for value in values):
        if len(shape) != len(first) or (len(first) == 2 and shape[1 - axis] != first[1 - axis]):
            raise errors.InvalidArgumentError(
                f"part 0 has shape {first} but part {position} has shape {shape}; "
                f"they may differ only along axis {axis}"
            )

    def make_step(*parts: Operand) -> Step:
        return Step(concatenate=Concatenate(parts=parts, axis=axis))

    return submit(client, make_step, values, ndims=[len(first)], layout=layout)[0]


def _sizes(shape: Shape) -> tuple[int, int, int]:
    """The dimensions, and the rows and columns that are stored."""
    sizes = [
        integer("a size", size) for size in (shape if isinstance(shape, Iterable) else [shape])
    ]
    if len(sizes) > 2 or not all(0 <= size <= _MAX_EXTENT for size in sizes):
        raise errors.InvalidArgumentError(
            f"the shape is {tuple(sizes)}; give at most two sizes, each from 0 to 2**48"
        )
    rows, cols, *_ = *sizes, 1, 1
    return len(sizes), rows, cols


def _offset(offset: int) -> int:
    """All diagonals beyond the largest matrix are alike."""
    return max(-_MAX_EXTENT, min(integer("the offset", offset), _MAX_EXTENT))
