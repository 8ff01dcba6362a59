"""Products and copies."""

from typing import cast

from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._client import Client
from tilewise._elements import ELEMENT_TYPES, DType
from tilewise._matrix import Matrix
from tilewise._options import Layout, Precision
from tilewise._steps import Value, as_value, number, stored_operand, submit
from tilewise.v1.blas_pb2 import Copy, Multiply
from tilewise.v1.job_pb2 import Step
from tilewise.v1.operand_pb2 import Operand


def multiply(
    client: Client,
    a: ArrayLike,
    b: ArrayLike,
    alpha: complex = 1,
    beta: complex | None = None,
    c: ArrayLike | None = None,
    layout: Layout | None = None,
    verify: bool = False,
    reproducible: bool = False,
    precision: Precision | None = None,
) -> Matrix:
    """α·a·b + β·c, with the rules of `numpy.matmul` for vectors."""
    if c is not None and beta is None:
        raise errors.InvalidArgumentError("c is given without beta; give beta=1 to add c as it is")
    alpha, beta = complex(alpha), complex(0 if beta is None else beta)
    left, right = as_value(a), as_value(b)
    addend = None if c is None else as_value(c)
    shape = _product_shape(left, right)
    if addend is None and beta:
        raise errors.InvalidArgumentError("beta is not 0, so c is needed")
    if addend is not None and addend.shape != shape:
        raise errors.InvalidArgumentError(
            f"c has shape {addend.shape} but the product has shape {shape}"
        )
    if left.ndim == 1:  # A vector on the left is a row, and so is the product.
        left = left[None]
        addend = None if addend is None else addend[None]

    def make_step(a: Operand, b: Operand, c: Operand | None) -> Step:
        message = Multiply(
            a=a,
            b=b,
            c=c,
            alpha=number(alpha),
            beta=number(beta),
            verify=bool(verify),
            reproducible=bool(reproducible),
        )
        return Step(multiply=message)

    values = [left, right, addend]
    return submit(
        client,
        make_step,
        values,
        ndims=[len(shape)],
        numbers=[alpha, beta],
        layout=layout,
        precision=precision,
    )[0]


def copy(matrix: Matrix, dtype: DType) -> Matrix:
    """A view as a matrix of its own, of type `dtype`."""
    operand, conjugate = stored_operand(matrix)
    step = Step(copy=Copy(a=operand, type=ELEMENT_TYPES[dtype], conjugate=conjugate))
    unchanged = matrix._view == matrix._resident.whole and dtype == matrix.dtype
    layout = cast(Layout, matrix.layout) if unchanged else None
    return submit(matrix._resident.client, lambda: step, [], ndims=[matrix.ndim], layout=layout)[0]


def _product_shape(a: Value, b: Value) -> tuple[int, ...]:
    """Checked here as well as by the service, so that a mistake costs no upload."""
    if not a.ndim or not b.ndim:
        raise errors.InvalidArgumentError(
            f"cannot multiply shapes {a.shape} and {b.shape}; give a single number as alpha"
        )
    if a.shape[-1] != b.shape[0]:
        raise errors.InvalidArgumentError(
            f"cannot multiply shapes {a.shape} and {b.shape}; "
            f"the inner sizes {a.shape[-1]} and {b.shape[0]} must match"
        )
    return (*a.shape[:-1], *b.shape[1:])
