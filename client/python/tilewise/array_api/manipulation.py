"""The standard's manipulation functions."""

from collections.abc import Sequence

import numpy as np

from tilewise._matrix.matrix import Matrix
from tilewise._numpy import manipulation
from tilewise._numpy.arguments import Axes

Integers = int | tuple[int, ...]


def broadcast_arrays(*arrays: Matrix) -> tuple[Matrix, ...]:
    return manipulation.broadcast_arrays(*arrays)


def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    return np.broadcast_shapes(*shapes)


def broadcast_to(x: Matrix, /, shape: tuple[int, ...]) -> Matrix:
    return manipulation.broadcast_to(x, shape)


def concat(arrays: Sequence[Matrix], /, *, axis: int | None = 0) -> Matrix:
    return manipulation.concatenate(arrays, axis)


def expand_dims(x: Matrix, /, axis: Integers) -> Matrix:
    return manipulation.expand_dims(x, axis)


def flip(x: Matrix, /, *, axis: Axes = None) -> Matrix:
    return manipulation.flip(x, axis)


def moveaxis(x: Matrix, source: Integers, destination: Integers, /) -> Matrix:
    return manipulation.moveaxis(x, source, destination)


def permute_dims(x: Matrix, /, axes: tuple[int, ...]) -> Matrix:
    return manipulation.transpose(x, axes)


def repeat(x: Matrix, repeats: int | Matrix, /, *, axis: int | None = None) -> Matrix:
    return manipulation.repeat(x, repeats, axis)


def reshape(x: Matrix, /, shape: tuple[int, ...], *, copy: bool | None = None) -> Matrix:
    return manipulation.reshape(x, shape, copy=copy)


def roll(x: Matrix, /, shift: Integers, *, axis: Axes = None) -> Matrix:
    return manipulation.roll(x, shift, axis)


def squeeze(x: Matrix, /, axis: Integers) -> Matrix:
    return manipulation.squeeze(x, axis)


def stack(arrays: Sequence[Matrix], /, *, axis: int = 0) -> Matrix:
    return manipulation.stack(arrays, axis)


def tile(x: Matrix, repetitions: tuple[int, ...], /) -> Matrix:
    return manipulation.tile(x, repetitions)


def unstack(x: Matrix, /, *, axis: int = 0) -> tuple[Matrix, ...]:
    return manipulation.unstack(x, axis=axis)
