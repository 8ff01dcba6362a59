"""`a[key]`, `a[key] = values`, `a.flat` and iteration."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from tilewise import errors
from tilewise._graph import indexing
from tilewise._graph.elementwise import apply
from tilewise._graph.node import Node
from tilewise._graph.operations import Shape
from tilewise._matrix import keys
from tilewise._matrix.choice import Choice
from tilewise._matrix.handle import Handle, as_node, assigned
from tilewise._transport.elements import Array, check_dimensions


class Subscripts(Handle):
    __slots__ = ()

    def __getitem__(self, key: object) -> Self:
        items = keys.parse(key, self.shape)
        if any(map(keys.is_array, items)):
            return type(self)(Choice(self._graph, items, self.shape).take(self._node))
        view = self._select(items)
        if view.shape or key is ... or (isinstance(key, tuple) and any(k is ... for k in key)):
            return view
        return view.copy()  # Like NumPy's scalars, it shows no later write and keeps no matrix.

    def __setitem__(self, key: object, values: object) -> None:
        items = keys.parse(key, self.shape)
        if not any(map(keys.is_array, items)):
            self._select(items)._assign(values)
        elif self._is_one_mask(items) and _is_one_number(values):
            self._fill_masked(items, values)
        else:
            self._put(Choice(self._graph, items, self.shape), values)

    def __len__(self) -> int:
        if not self.shape:
            raise errors.ElementTypeError("a single number has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return map(self.__getitem__, range(len(self)))

    @property
    def flat(self) -> Flat[Self]:
        """The elements row after row, to read, to write or to iterate over."""
        return Flat(self)

    @flat.setter
    def flat(self, values: object) -> None:
        Flat(self)[:] = values

    def _select(self, items: list[Any]) -> Self:
        strides = self._strides.select(items)
        check_dimensions("the result of this index", len(strides.shape))
        return self._view(strides)

    def _put(self, choice: Choice, values: object, accumulate: bool = False) -> None:
        node = assigned(self._graph, values, self.dtype, choice.shape)
        if 0 not in choice.shape:
            with self._graph.lock_for_writes():
                self._replace(choice.put(self._node, node, accumulate))

    def _is_one_mask(self, items: list[Any]) -> bool:
        """Whether the key is a mask, perhaps beside a `:`."""
        if len(items) == 1:
            return keys.is_mask(items[0])
        if len(items) != 2 or self.ndim != 2:
            return False
        return any(
            keys.is_mask(mask) and isinstance(other, range) and len(other) == size
            for mask, other, size in zip(items, items[::-1], self.shape[::-1], strict=True)
        )

    def _fill_masked(self, items: list[Any], value: object) -> None:
        """One pass, and no wait for the number of elements."""
        graph = self._graph
        first = keys.is_mask(items[0])
        mask = items[0 if first else 1]
        mask = mask[:, None] if first and len(items) == 2 else mask
        number = assigned(graph, value, self.dtype, ())
        with graph.lock_for_writes():
            self._replace(apply(graph, "where", mask, number, self._node))

    def _in_shape(self, shape: Shape) -> Self:
        """A view where NumPy gives one, and otherwise a copy."""
        view = self._reshaped(shape)
        return type(self)(indexing.reshape(self._node, shape)) if view is None else view


class Flat[M: Subscripts]:
    """As `numpy.flatiter`: what is read is a copy, and values that are too few are repeated."""

    def __init__(self, base: M) -> None:
        self.base = base

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[M]:
        return self._line().__iter__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self._line(), dtype)

    def __getitem__(self, key: object) -> M:
        chosen = self._line()[key]
        return chosen if chosen._region is None else chosen.copy()

    def __setitem__(self, key: object, values: object) -> None:
        base, graph = self.base, self.base._graph
        with graph.lock_for_writes():
            line = self._line()
            if not _is_one_number(values):
                values = type(base)(_repeated(as_node(graph, values), line[key].shape))
            line[key] = values
            if base._strides.reshape(line.shape) is None:
                base._replace(indexing.reshape(line._node, base.shape))

    def _line(self) -> M:
        return self.base._in_shape((self.base.size,))


def _repeated(node: Node, shape: Shape) -> Node:
    """Its elements in turn, as often as `shape` needs them."""
    size, line = math.prod(shape), indexing.reshape(node, (node.size,))
    if 0 < node.size < size:
        turns = apply(node.graph, "remainder", indexing.arange(node.graph, size), node.size)
        return indexing.take(line, turns, indexing.everything(1), shape, pointwise=False)
    return indexing.reshape(line[:size], shape) if node.size else line


def _is_one_number(values: object) -> bool:
    return not isinstance(values, list | tuple | range) and not getattr(values, "shape", ())
