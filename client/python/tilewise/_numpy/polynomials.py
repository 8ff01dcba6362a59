"""Polynomials as vectors of coefficients, with the highest power first."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._matrix.dispatch import implements
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import creation, linalg
from tilewise._numpy.arguments import checked_shape, device_of, elementwise, handle, handles
from tilewise._transport.elements import pool_dtype


@implements(np.polyval)
def polyval(p: ArrayLike, x: ArrayLike) -> Matrix:
    coefficients, points = handles(p, x)
    result = creation.full_like(points, 0)
    for coefficient in coefficients:
        result = result * points + coefficient
    return result


@implements(np.vander)
def vander(x: Matrix, N: int | None = None, increasing: bool = False) -> Matrix:
    if x.ndim != 1:
        raise errors.InvalidArgumentError(f"vander takes a vector, not the shape {x.shape}")
    powers = creation.count_to(x.device, *checked_shape(len(x) if N is None else N))
    return x[:, None] ** (powers if increasing else powers[::-1])


@implements(np.polyfit)
def polyfit(
    x: ArrayLike,
    y: ArrayLike,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: ArrayLike | None = None,
    cov: bool | str = False,
) -> Any:
    device, terms = device_of(x, y, w), int(deg) + 1
    points, values = handle(x, device), handle(y, device)
    weights = None if w is None else handle(w, device)
    if terms < 1:
        raise errors.InvalidArgumentError(f"the degree is {deg}; it cannot be negative")
    shapes = {points.shape, values.shape[:1], points.shape if weights is None else weights.shape}
    if len(shapes) > 1 or points.ndim != 1 or not points.size:
        raise errors.ElementTypeError(
            "x and w must be vectors that are as long as y, and not empty"
        )
    if rcond is None:
        rcond = len(points) * float(np.finfo(pool_dtype(points.dtype)).eps)

    basis = vander(points.astype(pool_dtype(points.dtype), copy=False), terms)
    if weights is not None:
        basis, values = basis * weights[:, None], (values.T * weights).T
    # Columns of one length keep the cut-off from depending on x's units.
    lengths = basis.norm(axis=0)
    lengths = elementwise("where", lengths == 0, 1, lengths)
    basis = basis / lengths
    scaled, residuals, rank, singular_values = linalg.in_double(linalg.lstsq)(basis, values, rcond)
    coefficients = (scaled.T / lengths).T
    if full:
        return coefficients, residuals, rank, singular_values, rcond
    if int(rank) < terms:
        message = f"the points settle only {int(rank)} of the {terms} coefficients"
        warnings.warn(message, np.exceptions.RankWarning, stacklevel=4)
    if not cov:
        return coefficients
    if values.ndim == 2:
        raise errors.DimensionError("the covariances of several fits would be 3-D; fit each alone")
    covariance = linalg.inv(basis.T @ basis) / lengths / lengths[:, None]
    if cov == "unscaled":
        return coefficients, covariance
    if len(points) <= terms:
        raise errors.InvalidArgumentError(f"a scaled covariance needs more than {terms} points")
    return coefficients, covariance * (residuals / (len(points) - terms))
