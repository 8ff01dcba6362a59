"""Hands a resident matrix to SciPy's iterative solvers."""

import functools
from typing import Any

import numpy as np

from tilewise._matrix.matrix import Matrix
from tilewise._transport.elements import Array


def aslinearoperator(a: Matrix) -> Any:
    """A `scipy.sparse.linalg.LinearOperator` whose products run on the pool, in `a`'s precision."""
    from scipy.sparse.linalg import LinearOperator  # SciPy is optional.

    forward, adjoint = functools.partial(_apply, a), lambda x: _apply(a.H, x)
    return LinearOperator(
        a.shape, matvec=forward, rmatvec=adjoint, matmat=forward, rmatmat=adjoint, dtype=a.dtype
    )


def _apply(a: Matrix, x: Array) -> Array:
    """a·x, with x brought to a's type so that a is never widened."""
    x = np.asarray(x)
    product: Array
    if np.iscomplexobj(x) and a.dtype.kind != "c":
        real, imag = np.hsplit(_apply(a, np.column_stack([x.real, x.imag])), 2)
        product = (real + 1j * imag).reshape(a.shape[0], *x.shape[1:])
    else:
        product = (a @ x.astype(a.dtype, copy=False)).numpy()
    return product.astype(np.result_type(a.dtype, x.dtype), copy=False)
