"""The factorizations and solvers of `numpy.linalg`.

Each waits for its result, so that `LinAlgError` is raised by the call. As written here, a function
works in its operands' precision, which is what the Array API gets. NumPy's name gets it through
`in_double`.
"""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tilewise import errors
from tilewise._functions import eigenpairs, spectral
from tilewise._functions.arguments import HermitianPart
from tilewise._functions.eigenpairs import EighResult
from tilewise._functions.factor import square
from tilewise._functions.householder import least_squares, reflectors
from tilewise._matrix.dispatch import implements, unsupported
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import creation, manipulation, reductions, sorting
from tilewise._numpy.arguments import ABSENT, elementwise, handles
from tilewise._transport.elements import pool_dtype
from tilewise._transport.options import integer

_DOUBLE_ROUNDOFF = 2.0**-53
_SINGLE = {np.dtype("float64"): np.dtype("float32"), np.dtype("complex128"): np.dtype("complex64")}


class QRResult(NamedTuple):
    Q: Matrix
    R: Matrix


class SlogdetResult(NamedTuple):
    sign: Matrix
    logabsdet: Matrix


class SVDResult(NamedTuple):
    U: Matrix
    S: Matrix
    Vh: Matrix


def in_double[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """As NumPy does, computes in double precision, and rounds if all operands were single.

    NumPy's default cut-offs for a rank rely on that. The operands are the first argument and `b`.
    """
    signature = inspect.signature(function)
    names = [name for place, name in enumerate(signature.parameters) if not place or name == "b"]

    @functools.wraps(function)
    def widened(*arguments: P.args, **options: P.kwargs) -> R:
        call = signature.bind(*arguments, **options)
        given = [call.arguments[name] for name in names]
        if any(getattr(value, "ndim", 0) > 2 for value in given):
            raise unsupported(f"numpy.linalg.{function.__name__} on a stack of matrices")
        operands = handles(*given)
        for name, x in zip(names, operands, strict=True):
            call.arguments[name] = x.astype(np.result_type(x.dtype, np.float64), copy=False)
        result = function(*call.args, **call.kwargs)
        is_single = all(x.dtype in _SINGLE.values() for x in operands)
        return _rounded(result) if is_single else result

    return widened


def solver[F: Callable[..., Any]](function: object) -> Callable[[F], F]:
    """Like `implements`, but NumPy's function runs `in_double`."""

    def register(implementation: F) -> F:
        implements(function)(in_double(implementation))
        return implementation

    return register


@solver(np.linalg.cholesky)
def cholesky(a: Matrix, /, *, upper: bool = False) -> Matrix:
    check_square("cholesky", a)
    factor = square.cholesky(a.device, a, triangle="upper" if upper else "lower").wait()
    return factor.H if upper else factor


@solver(np.linalg.solve)
def solve(a: Matrix, b: Matrix) -> Matrix:
    check_square("solve", a)
    return square.solve(a.device, a, b).wait()


@solver(np.linalg.inv)
def inv(a: Matrix) -> Matrix:
    check_square("inv", a)
    return square.inv(a.device, a).wait()


@solver(np.linalg.det)
def det(a: Matrix) -> Matrix:
    check_square("det", a)
    return square.determinant(a.device, a)[0].wait()


@solver(np.linalg.slogdet)
def slogdet(a: Matrix) -> SlogdetResult:
    check_square("slogdet", a)
    _, sign, logabsdet = square.determinant(a.device, a)
    return SlogdetResult(sign.wait(), logabsdet)


@solver(np.linalg.eigh)
def eigh(a: Matrix, UPLO: str = "L") -> EighResult:
    check_square("eigh", a)
    return eigenpairs.eigh(a.device, a, triangle=_triangle(UPLO)).wait()


@solver(np.linalg.eigvalsh)
def eigvalsh(a: Matrix, UPLO: str = "L") -> Matrix:
    check_square("eigvalsh", a)
    return eigenpairs.eigvalsh(a.device, a, triangle=_triangle(UPLO)).wait()


@solver(np.linalg.qr)
def qr(a: Matrix, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r", "raw"):
        raise errors.InvalidArgumentError(
            f"the mode is {mode!r}; it must be 'reduced', 'complete', 'r' or 'raw'"
        )
    check_matrix("qr", a)
    rows, cols = a.shape
    # LAPACK does not reflect a column of one real number. Undoing that gives NumPy's signs.
    ends_in_one_number = 0 < rows <= cols and a.dtype.kind != "c"
    if mode == "r" and not ends_in_one_number:
        return reflectors.qr(a.device, a, r_only=True).wait()
    factors = reflectors.qr(a.device, a).wait()
    if mode == "raw":
        return factors.reflectors.T, factors.tau
    r = factors.r
    if ends_in_one_number:
        is_reflected = (creation.count_to(a.device, rows) == rows - 1) & (factors.tau > 1)
        r = elementwise("where", is_reflected[:, None], 0 - r, r)
    if mode == "r":
        return r
    q = factors.q(full=mode == "complete")
    if ends_in_one_number:
        q = elementwise("where", is_reflected, 0 - q, q)
    elif mode == "complete" and rows > cols:
        r = manipulation.concatenate([r, creation.full_like(r, 0, shape=(rows - cols, cols))])
    return QRResult(q, r)


@solver(np.linalg.svd)
def svd(
    a: Matrix, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    check_matrix("svd", a)
    if not compute_uv:
        return sorting.sort(abs(eigvalsh(a)))[::-1] if hermitian else svdvals(a)
    if not hermitian:
        return SVDResult(*spectral.svd(a.device, a, full_matrices=bool(full_matrices)).wait())
    values, vectors = eigh(a)
    order = sorting.argsort(abs(values))[::-1]
    values, u = manipulation.pick(values, order), manipulation.pick(vectors, order, 1)
    return SVDResult(u, abs(values), elementwise("where", values < 0, -u, u).H)


@solver(np.linalg.svdvals)
def svdvals(x: Matrix, /) -> Matrix:
    check_matrix("svdvals", x)
    return spectral.svd(x.device, x, compute_uv=False).wait()


@solver(np.linalg.lstsq)
def lstsq(a: Matrix, b: Matrix, rcond: float | None = None) -> tuple[Matrix, ...]:
    check_matrix("lstsq", a)
    if b.shape[:1] != a.shape[:1]:
        raise errors.LinAlgError(
            f"lstsq: a has shape {a.shape} but b has shape {b.shape}; their rows must match"
        )
    if rcond is not None:  # LAPACK takes any value outside (0, 1) for the roundoff.
        rcond = float(rcond) if 0 < float(rcond) < 1 else _DOUBLE_ROUNDOFF
    fit: Any = least_squares.lstsq(
        a.device, a, b, minimum_norm=True, rcond=rcond, singular_values=True
    )
    is_overdetermined = int(fit.rank) == a.shape[1] < a.shape[0]
    norms = fit.residual_norms if is_overdetermined else fit.residual_norms[:0]
    return fit.x, norms**2, fit.rank, fit.singular_values


@implements(np.linalg.pinv)
def pinv(a: Matrix, rcond: Any = None, hermitian: bool = False, *, rtol: Any = ABSENT) -> Matrix:
    check_matrix("pinv", a)
    if rtol is ABSENT:
        rtol = 1e-15 if rcond is None else rcond
    elif rcond is not None:
        raise errors.InvalidArgumentError("give rcond or rtol, not both")
    return _pseudoinverse(a, _rounding_level(a) if rtol is None else rtol, hermitian)


@implements(np.linalg.matrix_rank)
def matrix_rank(A: Matrix, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Matrix:
    if tol is not None and rtol is not None:
        raise errors.InvalidArgumentError("give tol or rtol, not both")
    if A.ndim < 2:
        return reductions.any(A).astype(int)
    values = in_double(svd)(A, compute_uv=False, hermitian=hermitian)
    if tol is None:
        tol = values.norm(math.inf) * (_rounding_level(A) if rtol is None else rtol)
    return reductions.count_nonzero(values > tol)


@implements(np.linalg.matrix_power)
def matrix_power(a: Matrix, n: int) -> Matrix:
    check_square("matrix_power", a)
    if (exponent := integer("the exponent", n)) == 0:
        return creation.eye(len(a), dtype=a.dtype, device=a.device)
    result = base = a if exponent > 0 else in_double(inv)(a)
    for digit in f"{abs(exponent):b}"[1:]:
        result = result @ result
        if digit == "1":
            result = result @ base
    return result


def check_matrix(function: str, a: Matrix) -> None:
    if a.ndim != 2:
        raise errors.LinAlgError(f"{function} needs a 2-D matrix, not the shape {a.shape}")


def check_square(function: str, a: Matrix) -> None:
    if a.ndim != 2 or a.shape[0] != a.shape[1]:
        raise errors.LinAlgError(f"{function} needs a square matrix, not the shape {a.shape}")


@in_double
def _pseudoinverse(a: Matrix, rtol: Any, hermitian: bool) -> Matrix:
    u, values, vh = svd(a, full_matrices=False, hermitian=hermitian)
    inverses = elementwise("where", values > rtol * values.norm(math.inf), 1 / values, 0)
    result: Matrix = (vh.H * inverses) @ u.H
    return result


def _rounding_level(a: Matrix) -> float:
    """Rounding can make singular values of up to this times the largest."""
    return max(a.shape) * float(np.finfo(pool_dtype(a.dtype)).eps)


def _triangle(letter: str) -> HermitianPart:
    if letter not in ("L", "l", "U", "u"):
        raise errors.InvalidArgumentError(f"UPLO is {letter!r}; it must be 'L' or 'U'")
    return "lower" if letter in "Ll" else "upper"


def _rounded(result: Any) -> Any:
    """A handle, or each in a tuple of them, in single precision."""
    if isinstance(result, Matrix):
        return result.astype(_SINGLE[result.dtype]) if result.dtype in _SINGLE else result
    return getattr(result, "_make", tuple)(map(_rounded, result))
