"""The element-wise functions that are no ufuncs."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tilewise import errors
from tilewise._matrix.dispatch import implements
from tilewise._matrix.handle import check_output
from tilewise._matrix.matrix import Matrix
from tilewise._numpy.arguments import Out, elementwise, first, into
from tilewise._transport.options import integer


@implements(np.clip)
def clip(
    a: ArrayLike,
    a_min: Any = None,
    a_max: Any = None,
    out: Out = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Matrix:
    if (a_min is not None or a_max is not None) and (min is not None or max is not None):
        raise errors.InvalidArgumentError("give a_min and a_max, or min and max, not both")
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    x = first(a, low, high, out)
    if low is not None and high is not None:
        result = elementwise("clip", x, low, high)
    elif low is None and high is None:
        result = x._lazy_copy()
    else:
        result = elementwise(*(("minimum", x, high) if low is None else ("maximum", x, low)))
    if out is not None:
        check_output("clip", result, out)
    return into(out, result)


@implements(np.round, np.around)
def round(a: ArrayLike, decimals: int = 0, out: Out = None) -> Matrix:
    x, places = first(a, out), integer("decimals", decimals)
    if x.dtype.kind == "b" or (x.dtype.kind == "i" and places >= 0):
        return into(out, x.astype(np.float32) if x.dtype.kind == "b" else x._lazy_copy())
    if places == 0:
        return into(out, elementwise("rint", x))
    scale = 10.0 ** abs(places)
    if places > 0:
        return into(out, elementwise("rint", x * scale) / scale)
    return into(out, (elementwise("rint", x / scale) * scale).astype(x.dtype))


@implements(np.real)
def real(val: Matrix) -> Matrix:
    return val.real


@implements(np.imag)
def imag(val: Matrix) -> Matrix:
    return val.imag
