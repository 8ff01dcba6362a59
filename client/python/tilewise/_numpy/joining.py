"""Arrays made of others: stacks, blocks and padding, and cutting them apart again."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._matrix.dispatch import implements, unsupported
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import creation, manipulation, selection, sorting
from tilewise._numpy.arguments import along, device_of, first, handle, handles, integers
from tilewise._numpy.manipulation import concatenate, pick
from tilewise._transport.elements import Array, check_dimensions
from tilewise._transport.options import checked_axis, integer

# Which of n lines is seen at the positions i outside of them.
_BORDERS: dict[str, Callable[[Array, int], Array]] = {
    "edge": lambda i, n: np.clip(i, 0, n - 1),
    "wrap": lambda i, n: i % n,
    "reflect": lambda i, n: abs((i + n - 1) % max(2 * n - 2, 1) - (n - 1)),
    "symmetric": lambda i, n: np.minimum(i % (2 * n), ~i % (2 * n)),
}


def at_least(ndim: int, x: Matrix) -> Matrix:
    """With new axes in front, as a view."""
    return x if x.ndim >= ndim else x[(None,) * (ndim - x.ndim)]


def _at_least(ndim: int) -> Callable[..., Any]:
    def at_least_nd(*arys: ArrayLike) -> Any:
        results = tuple(at_least(ndim, x) for x in handles(*arys))
        return results[0] if len(results) == 1 else results

    return at_least_nd


implements(np.atleast_1d)(_at_least(1))
implements(np.atleast_2d)(_at_least(2))


@implements(np.hstack)
def hstack(tup: Sequence[ArrayLike], **options: Any) -> Matrix:
    return concatenate([at_least(1, x) for x in handles(*tup)], -1, **options)


@implements(np.vstack)
def vstack(tup: Sequence[ArrayLike], **options: Any) -> Matrix:
    return concatenate([at_least(2, x) for x in handles(*tup)], 0, **options)


@implements(np.column_stack)
def column_stack(tup: Sequence[ArrayLike]) -> Matrix:
    return concatenate([x if x.ndim == 2 else at_least(2, x).T for x in handles(*tup)], 1)


@implements(np.block)
def block(arrays: Any) -> Matrix:
    if isinstance(arrays, Matrix):
        return arrays._lazy_copy()
    device, has_rows = device_of(arrays), isinstance(arrays[0], list)
    rows = arrays if has_rows else [arrays]
    if not all(isinstance(row, list) for row in rows) or any(
        isinstance(part, list | tuple) for row in rows for part in row
    ):
        raise errors.DimensionError("block takes a list of blocks, or a list of such lists")
    blocks = [[handle(part, device) for part in row] for row in rows]
    ndim = max(1 + has_rows, *(part.ndim for row in blocks for part in row))
    joined = [concatenate([at_least(ndim, part) for part in row], -1) for row in blocks]
    return concatenate(joined) if has_rows else joined[0]


@implements(np.append)
def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Matrix:
    return concatenate([arr, values], axis)


@implements(np.insert)
def insert(arr: ArrayLike, obj: Any, values: ArrayLike, axis: int | None = None) -> Matrix:
    x, axis = _with_axis(first(arr, obj, values), axis)
    size, new = x.shape[axis], at_least(x.ndim, handle(values, x.device, x.dtype))
    places = handle(np.arange(*obj.indices(size)) if isinstance(obj, slice) else obj, x.device)
    if places.dtype.kind == "b":
        places = selection.flatnonzero(places)
    if places.ndim > 1 or (places.size and places.dtype.kind != "i"):
        raise errors.InvalidArgumentError("the places must be an integer or a vector of them")
    if (abs(places) > size).any():
        raise errors.IndexingError(f"a place lies outside axis {axis}, of size {size}")
    if not places.ndim and axis:  # At a single place, each row of the values is a new column.
        new = new.T
    count = new.shape[axis] if places.size == 1 else places.size
    new = manipulation.broadcast_to(new, (*x.shape[:axis], count, *x.shape[axis + 1 :]))
    if places.size == 1:
        cut = places.item()
        return concatenate(
            [x[along(axis, slice(cut))], new, x[along(axis, slice(cut, None))]], axis
        )
    # A stable sort puts each new line before the old one whose place it names.
    keys = concatenate([places + size * (places < 0), creation.count_to(x.device, size)])
    return pick(concatenate([new, x], axis), sorting.argsort(keys), axis)


@implements(np.delete)
def delete(arr: ArrayLike, obj: Any, axis: int | None = None) -> Matrix:
    x, axis = _with_axis(first(arr, obj), axis)
    stays = creation.ones(x.shape[axis], bool, device=x.device)
    stays[obj,] = False
    return pick(x, selection.flatnonzero(stays), axis)


@implements(np.resize)
def resize(a: Matrix, new_shape: Any) -> Matrix:
    result = creation.zeros(new_shape, a.dtype, device=a.device)
    if a.size and result.size:
        result.flat[:] = a
    return result


@implements(np.array_split)
def array_split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Matrix]:
    x = first(ary, indices_or_sections)
    axis = checked_axis(axis, x.shape)
    if np.ndim(indices_or_sections):
        cuts = list(integers("a place", np.asarray(indices_or_sections)))
    elif (sections := integer("the number of sections", indices_or_sections)) > 0:
        each, longer = divmod(x.shape[axis], sections)
        cuts = [part * each + min(part, longer) for part in range(1, sections)]
    else:
        raise errors.InvalidArgumentError(f"there cannot be {sections} sections")
    return [x[along(axis, slice(*ends))] for ends in itertools.pairwise([0, *cuts, None])]


@implements(np.split)
def split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Matrix]:
    parts = array_split(ary, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise errors.InvalidArgumentError(
            f"axis {axis} of the shape {np.shape(ary)} has no {len(parts)} equal sections; "
            "array_split allows unequal ones"
        )
    return parts


@implements(np.hsplit)
def hsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Matrix]:
    return split(ary, indices_or_sections, -1)


@implements(np.vsplit)
def vsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Matrix]:
    return split(ary, indices_or_sections, -2)


@implements(np.pad)
def pad(
    array: Matrix, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0
) -> Matrix:
    if mode not in ("constant", "empty", *_BORDERS):
        raise unsupported(f"numpy.pad with mode={mode!r}")
    widths = np.broadcast_to(np.asarray(pad_width), (array.ndim, 2))
    if widths.dtype.kind not in "iu":
        raise errors.ElementTypeError(f"the widths are {pad_width!r}; they must be integers")
    if (widths < 0).any():
        raise errors.InvalidArgumentError(f"the widths are {pad_width!r}; none can be negative")
    fills = manipulation.broadcast_to(handle(constant_values, array.device), widths.shape)
    x = array
    for axis, (before, after) in enumerate(widths.tolist()):
        size, borders = x.shape[axis], []
        for side, places in enumerate([np.arange(-before, 0), size + np.arange(after)]):
            if mode not in _BORDERS or not places.size:
                shape = (*x.shape[:axis], len(places), *x.shape[axis + 1 :])
                borders.append(creation.full_like(x, fills[axis, side], shape=shape))
            elif size:
                borders.append(pick(x, handle(_BORDERS[mode](places, size), x.device), axis))
            else:
                raise errors.InvalidArgumentError(f"axis {axis} is empty, so it has no {mode} mode")
        x = concatenate([borders[0], x, borders[1]], axis)
    return x


@implements(np.flipud)
def flipud(m: Matrix) -> Matrix:
    return manipulation.flip(m, 0)


@implements(np.fliplr)
def fliplr(m: Matrix) -> Matrix:
    return manipulation.flip(m, 1)


@implements(np.rot90)
def rot90(m: Matrix, k: int = 1, axes: Any = (0, 1)) -> Matrix:
    x = manipulation.transpose(m._2d("rot90"), axes)
    for _ in range(integer("k", k) % 4):
        x = x.T[::-1]
    return manipulation.transpose(x, axes)


@implements(np.apply_along_axis)
def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: Matrix, *arguments: Any, **options: Any
) -> Matrix:
    axis = checked_axis(axis, arr.shape)
    if arr.ndim == 1:
        return handle(func1d(arr, *arguments, **options), arr.device)
    lines = arr if axis else arr.T
    results = [handle(func1d(line, *arguments, **options), arr.device) for line in lines]
    check_dimensions("the result", 1 + max((x.ndim for x in results), default=0))
    return manipulation.stack(results, 0 if axis else -1)


def _with_axis(x: Matrix, axis: int | None) -> tuple[Matrix, int]:
    return (manipulation.ravel(x), 0) if axis is None else (x, checked_axis(axis, x.shape))
