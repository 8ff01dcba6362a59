"""Exact products of bool and int64 matrices, made of products in float64."""

import functools

import numpy as np

from tilewise._graph import indexing
from tilewise._graph.elementwise import apply, convert, reduce
from tilewise._graph.indexing import INT64, MAX_EXACT_INTEGER
from tilewise._graph.node import Node
from tilewise._graph.product import product_shape
from tilewise._graph.steps import submit
from tilewise._graph.transfer import download
from tilewise.v1.blas_pb2 import Multiply

_FLOAT64 = np.dtype(np.float64)
_BITS = 64


def integer_matmul(a: Node, b: Node) -> Node:
    """As `numpy.matmul`, so sums wrap. It waits for the magnitudes of int64 operands."""
    graph, shape = a.graph, product_shape(a.shape, b.shape)
    b.check_owner(graph)
    dtype = np.result_type(a.dtype, b.dtype)
    if not shape:
        return convert(reduce(apply(graph, "multiply", a, b), "SUM"), dtype)
    if not a.size or not b.size:
        return indexing.full(graph, shape, np.zeros((), dtype))
    # Digits of this many bits give sums that a double holds exactly.
    width = ((MAX_EXACT_INTEGER // b.shape[0]).bit_length() - 1) // 2
    left, right = _digits(a[None] if a.ndim == 1 else a, width), _digits(b, width)
    terms = [
        apply(graph, "left_shift", _product(x, y, len(shape)), shift)
        for i, x in enumerate(left)
        for j, y in enumerate(right)
        if (shift := (i + j) * width) < _BITS
    ]
    return convert(functools.reduce(functools.partial(apply, graph, "add"), terms), dtype)


def _digits(node: Node, width: int) -> list[Node]:
    """From the lowest. The highest has the sign."""
    graph = node.graph
    bits = 1 if node.dtype.kind == "b" else int(download(reduce(node, "MAX_NORM"))).bit_length()
    digits = []
    for _ in range((bits - 1) // width):
        digits.append(apply(graph, "bitwise_and", node, (1 << width) - 1))
        node = apply(graph, "right_shift", node, width)
    return [convert(digit, _FLOAT64) for digit in (*digits, node)]


def _product(a: Node, b: Node, ndim: int) -> Node:
    (product,) = submit(a.graph, Multiply(alpha={"real": 1}), [ndim], None, "native", a=a, b=b)
    return convert(product, INT64)
