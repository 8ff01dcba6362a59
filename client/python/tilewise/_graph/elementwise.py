"""Records element-wise functions and reductions, with NumPy's rules for shapes and types."""

import functools
import math
from typing import Any

import numpy as np

from tilewise import errors
from tilewise._graph import pieces
from tilewise._graph.arrays import Arrays
from tilewise._graph.graph import Graph
from tilewise._graph.node import Node, StoredMatrix, Value
from tilewise._graph.operations import Elementwise, Reduction, Shape, Source
from tilewise._transport.elements import ELEMENT_TYPES, DType, pool_dtype, stored_dtype

# An argument of a function. A Python number takes the precision of what it meets.
Term = Value | complex

_UFUNCS = """
    absolute add arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and bitwise_or
    bitwise_xor cbrt ceil conjugate copysign cos cosh deg2rad degrees divide equal exp exp2 expm1
    fabs float_power floor floor_divide fmax fmin fmod gcd greater greater_equal heaviside hypot
    invert isfinite isinf isnan lcm left_shift less less_equal log log10 log1p log2 logaddexp
    logaddexp2 logical_and logical_not logical_or logical_xor maximum minimum multiply negative
    nextafter not_equal positive power rad2deg radians reciprocal remainder right_shift rint sign
    signbit sin sinh sqrt square subtract tan tanh trunc
"""
# The service's functions, each with the ufunc whose rules for types it follows.
FUNCTIONS: dict[str, np.ufunc] = {
    **{name: getattr(np, name) for name in _UFUNCS.split()},
    "real": np.absolute,
    "imag": np.absolute,
    "round": np.conjugate,  # To whole numbers. Unlike rint, it keeps integers.
    "logistic": np.exp,
    # Of scipy.special, for real numbers.
    **dict.fromkeys(["erf", "erfc", "expit", "gammaln"], np.cbrt),
}
# Once their arguments are converted, these are other functions.
_SENT_AS = {
    "degrees": "rad2deg",
    "radians": "deg2rad",
    "fabs": "absolute",
    "float_power": "power",
}
# NumPy's names for the reductions that need at least one element.
_EXTREMES = {"MAX": "maximum", "MIN": "minimum", "ARGMAX": "argmax", "ARGMIN": "argmin"}


def apply(graph: Graph, function: str, *terms: Term) -> StoredMatrix:
    """A function of `FUNCTIONS`, "where" or "clip". At least one term is a node or an array."""
    shape: Shape = ()
    kinds: list[object] = []
    for term in terms:
        if isinstance(term, (Node, np.ndarray)):
            kinds.append(term.dtype)
            if term.shape != shape:
                shape = broadcast(shape, term.shape) if shape else term.shape
        else:
            kinds.append(type(term))
    dtypes, dtype = _resolve(function, *kinds)
    if function == "power" and dtype.kind == "i":
        _check_exponents(terms[1])

    arguments: list[Source | bytes] = []
    holds: list[Node] = []
    operation = Elementwise(_SENT_AS.get(function, function), arguments, holds, shape)
    arrays = None
    grows = True
    for position, term in enumerate(terms):
        wanted = dtypes[position]
        if isinstance(term, np.ndarray):
            if term.ndim == 0 and (holds or isinstance(terms[-1], Node)):
                term = term.astype(wanted).item()
            else:
                arrays = arrays or Arrays(graph)
                term = arrays.node(term[None] if term.ndim == 1 < len(shape) else term, wanted)
        if not isinstance(term, Node):
            arguments.append(_number(term, wanted))
            operation.broadcasts = True
            continue
        if term.graph is not graph:
            term.check_owner(graph)
        if term.shape == shape:
            grows = False
        else:
            operation.broadcasts = True
            if len(term.shape) == 1 < len(shape):  # Beside a matrix, a vector is a row.
                term = term[None]
        if term.source is None or term.dtype is not wanted:
            term = operand(term, wanted)
        holds.append(term)
        arguments.append(term.source)  # type: ignore[arg-type]
    result = StoredMatrix(graph, operation, shape, dtype)
    graph.record(operation, 0, arrays.inline_bytes if arrays else 0)
    if grows:
        check_room(result, result.nbytes)
    return result


def arithmetic(function: str, node: Node, other: Term, reflected: bool = False) -> StoredMatrix:
    """+, −, × or ÷. It is `apply` with a short way for the real operands that loops mostly have."""
    dtype, shape = node.dtype, node.shape
    second: Source | bytes | None = None
    broadcasts = True
    if dtype.kind != "f":
        pass
    elif type(other) is float or type(other) is int:
        second = _number(other, dtype)
    elif isinstance(other, Node) and other.dtype is dtype and other.graph is node.graph:
        broadcasts = other.shape != shape
        if not (broadcasts and shape and other.shape):
            second, shape = other.source, shape or other.shape
    if second is None:
        return apply(node.graph, function, *((other, node) if reflected else (node, other)))
    arguments: Any = (second, node.source) if reflected else (node.source, second)
    operation = Elementwise(function, arguments, (node, other), shape, broadcasts)
    result = StoredMatrix(node.graph, operation, shape, dtype)
    node.graph.record(operation)
    return result


def convert(node: Node, dtype: DType) -> StoredMatrix:
    """A matrix of its own, with the node's elements in this type."""
    node = operand(node, node.dtype)
    arguments: Any = (node.source,)
    operation = Elementwise("astype", arguments, node, node.shape)
    operation.element_type = ELEMENT_TYPES[dtype]
    result = StoredMatrix(node.graph, operation, node.shape, dtype)
    node.graph.record(operation)
    return result


def operand(node: Node, dtype: DType) -> Node:
    """The node's elements in this type, in a form that has a `source`."""
    if node.source is None:
        node = apply(node.graph, "conjugate", node.conj())
    return node if node.dtype == dtype else convert(node, dtype)


def reduce(node: Node, name: str, axis: int | None = None, keepdims: bool = False) -> StoredMatrix:
    """A `Reduction` that `Evaluate` takes, by its name or NumPy's. `axis` counts from the first."""
    name = "PRODUCT" if name == "prod" else name.upper()
    dtype = node.dtype
    if name in _EXTREMES:
        if (node.size if axis is None else node.shape[axis]) == 0:
            raise errors.InvalidArgumentError(
                f"the {_EXTREMES[name]} of no elements is not defined; the shape is {node.shape}"
            )
        node = operand(node, dtype)
        dtype = np.dtype(np.int64) if name.startswith("ARG") else dtype
    elif name in ("SUM", "PRODUCT") and dtype.kind in "bi":
        node, dtype = operand(node, dtype), np.dtype(np.int64)
    else:
        if node.source is None or dtype.kind in "bi":
            node = operand(node, pool_dtype(dtype))
        dtype = _real_type(node.dtype) if name.endswith("NORM") else node.dtype
    shape: Shape
    if axis is None or len(node.shape) == 1:
        axis, shape = None, (1,) * len(node.shape) if keepdims else ()
    elif keepdims:
        shape = (node.shape[0], 1) if axis else (1, node.shape[1])
    else:
        shape = (node.shape[1 - axis],)
    vector = len(shape) == 1
    arguments: Any = (node.source,)
    operation = Reduction(arguments, node, node.shape, pieces.reduction(name, axis), vector)
    result = StoredMatrix(node.graph, operation, shape, dtype, vector and axis == 0)
    node.graph.record(operation)
    if axis is not None:
        check_room(result, result.nbytes)
    return result


def check_room(result: StoredMatrix, nbytes: int) -> None:
    """If the operation's matrices may never fit, has the service say so on the caller's line."""
    if nbytes > result.graph.client.memory_bytes:
        result.graph.submit(result.result)


@functools.lru_cache(1024)
def broadcast(a: Shape, b: Shape) -> Shape:
    first, second = (1,) * (len(b) - len(a)) + a, (1,) * (len(a) - len(b)) + b
    if any(m != n and 1 not in (m, n) for m, n in zip(first, second, strict=True)):
        raise errors.InvalidArgumentError(
            f"shapes {a} and {b} do not broadcast; "
            "counted from the last, each size must be the other's, or 1"
        )
    return tuple(n if m == 1 else m for m, n in zip(first, second, strict=True))


@functools.lru_cache(None, typed=True)
def _resolve(function: str, *kinds: Any) -> tuple[list[DType], DType]:
    """The types that the arguments are converted to, and that of the result."""
    kinds = tuple(np.dtype(bool) if kind is bool else kind for kind in kinds)
    try:
        if function == "where":
            found = (np.dtype(bool), *[_promoted(kinds[1:])] * 3)
        elif function == "clip":
            found = (_promoted(kinds),) * 4
        else:
            found = FUNCTIONS[function].resolve_dtypes((*kinds, None))
    except TypeError:
        names = " and ".join(getattr(kind, "__name__", str(kind)) for kind in kinds)
        raise errors.ElementTypeError(f"{function} does not take {names}") from None
    *dtypes, dtype = map(stored_dtype, found)
    if np.dtype(np.uint64) in found:  # An int64 does not hold every value.
        raise errors.ElementTypeError(f"{function} cannot be done in uint64; convert the array")
    return dtypes, dtype


def _promoted(kinds: tuple[Any, ...]) -> DType:
    """A Python number's type stands for a number, which gives its kind but not its precision."""
    return np.result_type(*[kind() if isinstance(kind, type) else kind for kind in kinds])


def _check_exponents(exponents: Term) -> None:
    """Those of a node are checked on the pool."""
    if not isinstance(exponents, Node) and np.any(np.less(exponents, 0)):
        raise errors.InvalidArgumentError(
            "integers to negative integer powers are not allowed; convert the base to float64"
        )


@functools.cache
def _real_type(dtype: DType) -> DType:
    return np.finfo(dtype).dtype


def _number(value: complex, dtype: DType) -> bytes:
    try:
        return pieces.number_term(bool(value) if dtype.kind == "b" else value, dtype)
    except (OverflowError, ValueError):
        size = f"about 2**{round(math.log2(abs(value)))}"
        raise errors.InvalidArgumentError(f"a number of {size} does not fit in {dtype}") from None
