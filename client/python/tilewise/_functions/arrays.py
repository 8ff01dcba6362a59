"""New matrices, and those that are joined or summed from others."""

import secrets
from collections.abc import Iterable, Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tilewise import errors
from tilewise._functions.arguments import HasGraph
from tilewise._graph import elementwise, transfer
from tilewise._graph.node import Node, Value
from tilewise._graph.product import dot
from tilewise._graph.steps import submit
from tilewise._matrix.matrix import Matrix, as_term, as_value
from tilewise._transport.elements import ELEMENT_TYPES, as_array, checked_dtype, pool_dtype
from tilewise._transport.options import MAX_EXTENT, Layout, Seconds, checked_axis, integer, number
from tilewise.formats.base import converted
from tilewise.formats.columns import Columns, Missing, TableOptions
from tilewise.formats.foreign import as_argument_errors, open_in_pieces
from tilewise.formats.sliced import array_source
from tilewise.v1.elements_pb2 import Combine, Concatenate, Fill, MakeDiagonal, Random

Shape = int | Sequence[int]
RandomDistribution = Literal["normal", "uniform"]

_MAX_PARTS = 1000


def upload(
    session: HasGraph,
    array: object,
    name: str | None = None,
    *,
    ttl: Seconds | None = None,
    layout: Layout | None = None,
    dtype: DTypeLike | None = None,
    columns: Columns | None = None,
    exclude: Columns | None = None,
    missing: Missing = "error",
) -> Matrix:
    """Puts a 1-D or 2-D array, tensor or table on the pool. Integers and booleans become float64.

    With a `name` it outlives the session, for `ttl` seconds or for ever. An h5py, Zarr or Dask
    array is read piece by piece. `dtype`, `columns`, `exclude` and `missing` are as in `load`.
    """
    table = TableOptions.checked(columns, exclude, missing)
    target = None if dtype is None else checked_dtype(dtype)
    label = f"the {type(array).__name__}"
    with as_argument_errors():
        if (source := open_in_pieces(label, array, table)) is not None:
            shape = source.array_shape
        else:
            values = as_array(array)
            source = table.select(array_source(label, values), label)
            shape = source.array_shape if values.ndim else ()
        if target is not None:
            source = converted(source, target, label)
        graph = session._graph
        return Matrix(transfer.upload(graph, source.blocks, source.dtype, shape, name, ttl, layout))


def zeros(
    session: HasGraph, shape: Shape, dtype: DTypeLike = "float64", *, layout: Layout | None = None
) -> Matrix:
    """A matrix or vector of zeros, made on the pool."""
    return _fill(session, shape, 0, dtype, layout)


def ones(
    session: HasGraph, shape: Shape, dtype: DTypeLike = "float64", *, layout: Layout | None = None
) -> Matrix:
    """A matrix or vector of ones, made on the pool."""
    return _fill(session, shape, 1, dtype, layout)


def full(
    session: HasGraph,
    shape: Shape,
    value: complex,
    dtype: DTypeLike | None = None,
    *,
    layout: Layout | None = None,
) -> Matrix:
    """A matrix or vector of one value, by default in the value's type."""
    return _fill(session, shape, value, dtype, layout)


def eye(
    session: HasGraph,
    rows: int,
    cols: int | None = None,
    *,
    dtype: DTypeLike = "float64",
    layout: Layout | None = None,
) -> Matrix:
    """Ones on the diagonal and zeros elsewhere. Square unless `cols` is given."""
    return _fill(session, (rows, rows if cols is None else cols), 0, dtype, layout, diagonal=1)


def diag(session: HasGraph, vector: ArrayLike, *, layout: Layout | None = None) -> Matrix:
    """The square matrix with a vector on its diagonal and zeros elsewhere."""
    value = as_value(vector)
    if value.ndim != 1:
        raise errors.InvalidArgumentError(
            f"diag takes a vector, not the shape {value.shape}; .diagonal() reads a matrix's"
        )
    return Matrix(*submit(session._graph, MakeDiagonal(), layout=layout, a=value))


def random(
    session: HasGraph,
    shape: Shape,
    *,
    seed: int | None = None,
    dtype: DTypeLike = "float64",
    law: RandomDistribution = "normal",
    layout: Layout | None = None,
) -> Matrix:
    """Standard normal elements, or uniform ones on [0, 1), made on the pool.

    One seed gives the same bits on every pool and device; without one, each call differs. Real
    and imaginary parts each follow the law.
    """
    ndim, rows, cols = _sizes(shape)
    seed = secrets.randbits(64) if seed is None else integer("the seed", seed)
    if not 0 <= seed < 1 << 64:
        raise errors.InvalidArgumentError(f"the seed is {seed}; it must be from 0 to 2**64 - 1")
    if law not in get_args(RandomDistribution):
        raise errors.InvalidArgumentError(
            f"the law {law!r} is not one of {', '.join(get_args(RandomDistribution))}"
        )
    element = ELEMENT_TYPES[checked_dtype(dtype)]
    message = Random(type=element, rows=rows, cols=cols, seed=seed, law=f"LAW_{law.upper()}")
    return Matrix(*submit(session._graph, message, [ndim], layout))


def combine(
    session: HasGraph,
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    alpha: complex = 1,
    beta: complex = 1,
    gamma: complex = 0,
    layout: Layout | None = None,
) -> Matrix:
    """Submits α·a + β·b + γ·I as one pass over memory, with NumPy's broadcasting."""
    terms = [as_term(a)] if b is None else [as_term(a), as_term(b)]
    # A Python number takes the precision of the other side.
    dtypes = [pool_dtype(term.dtype) for term in terms if isinstance(term, Node | np.ndarray)]
    values = [
        term
        if isinstance(term, Node | np.ndarray)
        else np.asarray(term, np.result_type(*dtypes or [np.dtype(float)], term))
        for term in terms
    ]
    ndim = len(elementwise.broadcast(values[0].shape, values[-1].shape))
    if complex(gamma) and ndim != 2:
        raise errors.InvalidArgumentError(
            f"gamma adds to a diagonal, which a {ndim}-D result does not have"
        )
    # Beside a matrix, a vector is a row.
    left, right, *_ = *(value[None] if value.ndim == 1 < ndim else value for value in values), None
    message = Combine(alpha=number(alpha), beta=number(beta), gamma=number(gamma))
    return Matrix(*submit(session._graph, message, [ndim], layout, a=left, b=right))


def concatenate(
    session: HasGraph, parts: Iterable[ArrayLike], axis: int = 0, *, layout: Layout | None = None
) -> Matrix:
    """Submits up to 1,000 matrices or vectors, joined along an axis."""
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
    message = Concatenate(axis=axis)
    return Matrix(*submit(session._graph, message, [len(first)], layout, parts=values))


def vdot(session: HasGraph, a: ArrayLike, b: ArrayLike) -> Matrix:
    """Submits the sum of conj(a)·b over all elements, accumulated in double precision."""
    left, right = as_value(a), as_value(b)
    values = [left, right]
    if left.shape != right.shape:
        values = [_as_vector(left), _as_vector(right)]
    if values[0].shape != values[1].shape:
        raise errors.InvalidArgumentError(
            f"vdot needs equal shapes or vectors of one length, not {left.shape} and {right.shape}"
        )
    left, right = values
    return Matrix(dot(session._graph, left.conj() if left.dtype.kind == "c" else left, right))


def _fill(
    session: HasGraph,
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
        value=number(value),
        diagonal=None if diagonal is None else number(diagonal),
    )
    return Matrix(*submit(session._graph, message, [ndim], layout))


def _sizes(shape: Shape) -> tuple[int, int, int]:
    """The dimensions, and the rows and columns that are stored."""
    sizes = [
        integer("a size", size) for size in (shape if isinstance(shape, Iterable) else [shape])
    ]
    if len(sizes) > 2 or not all(0 <= size <= MAX_EXTENT for size in sizes):
        raise errors.InvalidArgumentError(
            f"the shape is {tuple(sizes)}; give at most two sizes, each from 0 to 2**48"
        )
    rows, cols, *_ = *sizes, 1, 1
    return len(sizes), rows, cols


def _as_vector(value: Value) -> Value:
    if value.ndim == 2 and 1 in value.shape:
        return value[0] if value.shape[0] == 1 else value[:, 0]
    return value if value.ndim else value[None]
