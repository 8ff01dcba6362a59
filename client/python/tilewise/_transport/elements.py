"""NumPy's arrays and types, and the element types of the pool."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tilewise import errors
from tilewise.formats.foreign import to_numpy
from tilewise.v1 import matrix_pb2

Array = NDArray[Any]
DType = np.dtype[Any]

ELEMENT_TYPES: dict[DType, matrix_pb2.ElementType] = {
    np.dtype(np.float32): matrix_pb2.ELEMENT_TYPE_FLOAT32,
    np.dtype(np.float64): matrix_pb2.ELEMENT_TYPE_FLOAT64,
    np.dtype(np.complex64): matrix_pb2.ELEMENT_TYPE_COMPLEX64,
    np.dtype(np.complex128): matrix_pb2.ELEMENT_TYPE_COMPLEX128,
    np.dtype(bool): matrix_pb2.ELEMENT_TYPE_BOOL,
    np.dtype(np.int64): matrix_pb2.ELEMENT_TYPE_INT64,
}
DTYPES = {element_type: dtype for dtype, element_type in ELEMENT_TYPES.items()}


def pool_dtype(dtype: DType) -> DType:
    """The floating type in which the pool keeps an array, or does linear algebra with it."""
    if dtype.kind in "biu":
        return np.dtype(np.float64)
    if dtype.kind in "fc" and (held := np.promote_types(dtype, np.float32)) in ELEMENT_TYPES:
        return held
    raise errors.ElementTypeError(
        f"elements of type {dtype} cannot go on the pool; "
        "convert them to float32, float64, complex64 or complex128"
    )


def stored_dtype(dtype: DType) -> DType:
    """The narrowest of the pool's six types that holds one of NumPy's."""
    if dtype.kind in "biu":
        return np.dtype(bool if dtype.kind == "b" else np.int64)
    return pool_dtype(dtype)


def checked_dtype(dtype: DTypeLike) -> DType:
    """One of the pool's floating types."""
    target = np.dtype(dtype)
    if target not in ELEMENT_TYPES or target.kind not in "fc":
        raise errors.ElementTypeError(
            f"the type is {target}; it must be float32, float64, complex64 or complex128"
        )
    return target


def any_checked_dtype(dtype: DTypeLike) -> DType:
    """One of the pool's six types."""
    target = np.dtype(dtype)
    if target not in ELEMENT_TYPES:
        raise errors.ElementTypeError(
            f"the pool has no type {target}; use bool, int64, float32, float64, complex64 or "
            "complex128, or convert an array from np.asarray()"
        )
    return np.dtype(target.name)  # longlong equals int64, but is another object.


def on_wire(dtype: DType) -> DType:
    return dtype.newbyteorder("<")


def as_array(value: object) -> Array:
    """`value` as an array of numbers with at most two dimensions. Arrays are not copied."""
    if isinstance(value, np.ma.MaskedArray):
        raise errors.ElementTypeError(
            "the pool has no masked arrays; choose a value for the masked elements with .filled()"
        )
    try:
        array = to_numpy(value)
    except errors.Error:
        raise
    except ValueError as error:
        raise errors.InvalidArgumentError(f"the value is not a matrix: {error}") from None
    if array.dtype == object and array.ndim == 0:
        advice = "; make it dense with .toarray()" if hasattr(value, "toarray") else ""
        raise errors.ElementTypeError(f"a {type(value).__name__} is not an array{advice}")
    pool_dtype(array.dtype)
    if array.ndim > 2:
        check_dimensions(f"the array of shape {array.shape}", array.ndim)
    return array


def check_dimensions(what: str, ndim: int) -> None:
    if ndim > 2:
        raise errors.DimensionError(
            f"{what} is {ndim}-D, but the pool has at most two dimensions; loop over one axis, "
            "merge two with reshape, or work on arrays from np.asarray()"
        )


def as_2d(array: Array) -> Array:
    """A view in which a vector is one column."""
    return array[(..., *[np.newaxis] * (2 - array.ndim))]
