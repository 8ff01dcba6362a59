"""Matrix products."""

from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._functions.arguments import HasGraph
from tilewise._graph.product import product_shape
from tilewise._graph.steps import submit
from tilewise._matrix.matrix import Matrix, as_value
from tilewise._transport.options import Layout, Precision, number
from tilewise.v1.blas_pb2 import Multiply


def multiply(
    session: HasGraph,
    a: ArrayLike,
    b: ArrayLike,
    alpha: complex = 1,
    beta: complex | None = None,
    c: ArrayLike | None = None,
    *,
    layout: Layout | None = None,
    verify: bool = False,
    reproducible: bool = False,
    precision: Precision | None = None,
) -> Matrix:
    """Submits α·a·b + β·c, on handles or arrays. `c` needs `beta`.

    `layout` forces that of the result.
    `verify`, here and in the factorizations and solves, tests the result on the pool with
    random probes. The job fails if it is wrong, and otherwise `report.residual` has the score.
    `reproducible` gives the same bits on any pool and device: a·b is summed exactly.
    """
    if c is not None and beta is None:
        raise errors.InvalidArgumentError("c is given without beta; give beta=1 to add c as it is")
    message = Multiply(
        alpha=number(alpha),
        beta=number(0 if beta is None else beta),
        verify=bool(verify),
        reproducible=bool(reproducible),
    )
    left, right, addend = as_value(a), as_value(b), None if c is None else as_value(c)
    shape = product_shape(left.shape, right.shape)
    if addend is None and beta:
        raise errors.InvalidArgumentError("beta is not 0, so c is needed")
    if addend is not None and addend.shape != shape:
        raise errors.InvalidArgumentError(
            f"c has shape {addend.shape} but the product has shape {shape}"
        )
    if left.ndim == 1:  # A vector on the left is a row, and so is the product.
        left, addend = left[None], None if addend is None else addend[None]
    graph = session._graph
    outputs = submit(
        graph, message, [len(shape)], layout, precision, promotes=True, a=left, b=right, c=addend
    )
    return Matrix(*outputs)
