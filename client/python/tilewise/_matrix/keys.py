"""Reads what stands between the brackets of `a[...]`, by NumPy's rules."""

import operator
from typing import Any

import numpy as np

from tilewise import errors
from tilewise._graph import indexing
from tilewise._graph.arrays import resident
from tilewise._graph.elementwise import apply, reduce
from tilewise._graph.graph import Graph
from tilewise._graph.node import Node, Value
from tilewise._graph.operations import Shape
from tilewise._graph.transfer import download
from tilewise._matrix.handle import as_value
from tilewise._transport.elements import check_dimensions

# An integer is counted from the first. An array holds integers or truths, and is not yet checked.
Item = int | range | Value | None


def parse(key: object, shape: Shape) -> list[Item]:
    """An item for each axis, or for each that a mask covers, and `None` for each new one."""
    given = [_item(item) for item in (key if isinstance(key, tuple) else (key,))]
    ellipses = [position for position, item in enumerate(given) if item is ...]
    covered = sum(map(_axes_covered, given))
    if len(ellipses) > 1:
        raise errors.IndexingError("an index can have only one ellipsis")
    if covered > len(shape):
        raise errors.IndexingError(f"too many indices for a {len(shape)}-D matrix")
    position = ellipses[0] if ellipses else len(given)
    given[position : position + 1] = [slice(None)] * (len(shape) - covered)

    items: list[Item] = []
    axis = 0
    for item in given:
        if isinstance(item, slice):
            items.append(_range(item, shape[axis]))
        elif isinstance(item, int):
            _check_position(item, shape[axis], axis)
            items.append(item % shape[axis])
        else:
            if is_mask(item) and item.shape != shape[axis : axis + item.ndim]:
                raise errors.IndexingError(
                    f"a mask of shape {item.shape} does not match the shape {shape} at axis {axis}"
                )
            items.append(item)
        axis += _axes_covered(item)
    return items


def is_array(item: object) -> bool:
    return isinstance(item, (Node, np.ndarray))


def is_mask(item: Any) -> bool:
    return is_array(item) and item.dtype.kind == "b"


def checked_positions(graph: Graph, indices: Value, size: int, axis: int) -> Node:
    """Integers on the pool. It waits for those of a node, so that an error comes on its line."""
    if not isinstance(indices, Node):
        for extreme in (indices.min(), indices.max()) if indices.size else ():
            _check_position(int(extreme), size, axis)
        return resident(graph, indices, indexing.INT64)
    indices.check_owner(graph)
    if indices.size:
        # ~i is −1 − i, so it is below the size just if i is not below −size.
        reach = apply(graph, "maximum", indices, apply(graph, "invert", indices))
        if download(reduce(reach, "MAX")) >= size:
            for name in "MIN", "MAX":
                _check_position(int(download(reduce(indices, name))), size, axis)
    return indices


def mask_positions(graph: Graph, mask: Value) -> list[Node]:
    """Where it is true, along each of its axes."""
    if not isinstance(mask, Node):
        return [resident(graph, along, indexing.INT64) for along in np.nonzero(mask)]
    mask.check_owner(graph)
    positions = indexing.nonzero(mask)
    return list(indexing.unravel(positions, mask.shape[1])) if mask.ndim == 2 else [positions]


def _item(item: Any) -> Any:
    if item is None or item is ... or type(item) in (int, slice):
        return item
    if not isinstance(item, bool | np.bool_) and hasattr(item, "__index__"):
        try:
            return operator.index(item)
        except TypeError:
            pass
    check_dimensions("the index", getattr(item, "ndim", 0))
    try:
        value = as_value(item)
    except errors.ElementTypeError:
        value = np.array(0.0)
    if not value.size and isinstance(item, list | tuple | range):
        return np.empty(value.shape, np.int64)
    if value.dtype.kind not in "biu":
        kind = getattr(item, "dtype", type(item).__name__)
        raise errors.IndexingError(
            "an index is an integer, a slice, None, an ellipsis, or an array of integers or of "
            f"bools, not {kind}; s.upload gives floats, so convert with .astype(int) or (bool)"
        )
    return value


def _axes_covered(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return int(item.ndim) if is_mask(item) else 1


def _range(item: slice, size: int) -> range:
    try:
        return range(*item.indices(size))
    except TypeError:
        raise errors.SliceError(f"the bounds and the step of {item} must be integers") from None
    except ValueError:
        raise errors.InvalidArgumentError("a slice's step cannot be 0") from None


def _check_position(index: int, size: int, axis: int) -> None:
    if not -size <= index < size:
        raise errors.IndexingError(f"index {index} is out of range for axis {axis}, of size {size}")
