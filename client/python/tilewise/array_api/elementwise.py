"""The standard's element-wise functions."""

from collections.abc import Callable

from tilewise._matrix.matrix import Matrix
from tilewise._numpy import elements
from tilewise._numpy.arguments import elementwise

Operand = Matrix | complex


def _unary(function: str) -> Callable[[Matrix], Matrix]:
    def unary(x: Matrix, /) -> Matrix:
        return elementwise(function, x)

    unary.__name__ = unary.__qualname__ = function
    return unary


def _binary(function: str) -> Callable[[Operand, Operand], Matrix]:
    def binary(x1: Operand, x2: Operand, /) -> Matrix:
        return elementwise(function, x1, x2)

    binary.__name__ = binary.__qualname__ = function
    return binary


abs = _unary("absolute")
acos = _unary("arccos")
acosh = _unary("arccosh")
asin = _unary("arcsin")
asinh = _unary("arcsinh")
atan = _unary("arctan")
atanh = _unary("arctanh")
bitwise_invert = _unary("invert")
ceil = _unary("ceil")
cos = _unary("cos")
cosh = _unary("cosh")
exp = _unary("exp")
expm1 = _unary("expm1")
floor = _unary("floor")
isfinite = _unary("isfinite")
isinf = _unary("isinf")
isnan = _unary("isnan")
log = _unary("log")
log10 = _unary("log10")
log1p = _unary("log1p")
log2 = _unary("log2")
logical_not = _unary("logical_not")
negative = _unary("negative")
positive = _unary("positive")
reciprocal = _unary("reciprocal")
round = _unary("round")
sign = _unary("sign")
signbit = _unary("signbit")
sin = _unary("sin")
sinh = _unary("sinh")
sqrt = _unary("sqrt")
square = _unary("square")
tan = _unary("tan")
tanh = _unary("tanh")
trunc = _unary("trunc")

add = _binary("add")
atan2 = _binary("arctan2")
bitwise_and = _binary("bitwise_and")
bitwise_left_shift = _binary("left_shift")
bitwise_or = _binary("bitwise_or")
bitwise_right_shift = _binary("right_shift")
bitwise_xor = _binary("bitwise_xor")
copysign = _binary("copysign")
divide = _binary("divide")
equal = _binary("equal")
floor_divide = _binary("floor_divide")
greater = _binary("greater")
greater_equal = _binary("greater_equal")
hypot = _binary("hypot")
less = _binary("less")
less_equal = _binary("less_equal")
logaddexp = _binary("logaddexp")
logical_and = _binary("logical_and")
logical_or = _binary("logical_or")
logical_xor = _binary("logical_xor")
maximum = _binary("maximum")
minimum = _binary("minimum")
multiply = _binary("multiply")
nextafter = _binary("nextafter")
not_equal = _binary("not_equal")
pow = _binary("power")
remainder = _binary("remainder")
subtract = _binary("subtract")


def clip(x: Matrix, /, min: Operand | None = None, max: Operand | None = None) -> Matrix:
    """Unlike NumPy's, it keeps the type of `x`."""
    clipped = elements.clip(x, min, max)
    return clipped if clipped.dtype == x.dtype else clipped.astype(x.dtype)


def conj(x: Matrix, /) -> Matrix:
    return x.conj() if x.dtype.kind == "c" else x._lazy_copy()


def real(x: Matrix, /) -> Matrix:
    return x.real


def imag(x: Matrix, /) -> Matrix:
    return x.imag
