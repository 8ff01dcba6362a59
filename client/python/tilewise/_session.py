"""A session on a pool: the entry to everything else."""

import contextlib
import os
from collections.abc import Callable, Sequence
from typing import Literal, Self, overload

from numpy.typing import ArrayLike, DTypeLike

from tilewise import (
    _blas,
    _files,
    _fork,
    _lbfgs,
    _least_squares,
    _names,
    _qr,
    _solve,
    _steps,
    _svd,
    _triangular,
    errors,
)
from tilewise._client import Client
from tilewise._cyclic import Cyclic
from tilewise._elements import as_array, pool_dtype
from tilewise._endpoint import FilePath, resolve
from tilewise._matrix import Matrix
from tilewise._options import Layout, Precision, Seconds, duration, precision_message
from tilewise._session_arrays import ArrayMethods
from tilewise._upload import array_blocks, upload
from tilewise.v1.job_pb2 import StepPlan
from tilewise.v1.pool_pb2 import Pool, PoolModel
from tilewise.v1.service_pb2 import GetPoolRequest


class Session(ArrayMethods):
    """A client's hold on a pool, made by `connect` or `local`. Thread-safe.

    Its unnamed matrices go when it ends: on `close`, at the end of a `with` block, when neither it
    nor any of its handles is left, or at exit.
    """

    def __init__(self, client: Client) -> None:
        self._client = client

    @property
    def address(self) -> str:
        """What another client would pass to `connect`."""
        return self._client.connection.address

    @property
    def job_timeout(self) -> Seconds | None:
        """A job that is submitted from now on fails if it has not ended after this long."""
        return self._client.jobs.timeout

    @job_timeout.setter
    def job_timeout(self, timeout: Seconds | None) -> None:
        duration("job_timeout", timeout)
        self._client.jobs.timeout = timeout

    @property
    def precision(self) -> Precision:
        """The arithmetic of large products from now on, in `@` too, unless a call states its own.

        "native", "emulated" (the type's accuracy, on a GPU's integer tensor cores), "tf32", or the
        number of bits that each row and column keeps. `report.precision` says what ran.
        """
        return self._client.jobs.precision

    @precision.setter
    def precision(self, precision: Precision) -> None:
        precision_message(precision)
        self._client.jobs.precision = precision

    def upload(
        self,
        array: ArrayLike,
        name: str | None = None,
        *,
        ttl: Seconds | None = None,
        layout: Layout | None = None,
    ) -> Matrix:
        """Puts a 1-D or 2-D array on the pool. Integers and booleans become float64.

        With a `name` it outlives the session, for `ttl` seconds or for ever.
        """
        values = as_array(array)
        dtype = pool_dtype(values.dtype)
        blocks = array_blocks(values, dtype)
        return Matrix(
            upload(self._client, blocks, dtype, values.shape, name=name, ttl=ttl, layout=layout)
        )

    def load(
        self,
        path: _files.PathLike,
        name: str | None = None,
        *,
        ttl: Seconds | None = None,
        layout: Layout | None = None,
        separator: str | None = None,
        decimal: str | None = None,
        skip_rows: int | None = None,
    ) -> Matrix:
        """Streams a file, or the row shards that match a glob, onto the pool.

        `separator`, `decimal` and `skip_rows` override what is detected in a CSV or TSV file.
        """
        return _files.load(
            self._client,
            path,
            name=name,
            ttl=ttl,
            layout=layout,
            separator=separator,
            decimal=decimal,
            skip_rows=skip_rows,
        )

    def save(self, matrix: Matrix, path: _files.PathLike) -> None:
        """Streams a matrix into a file, in the format of its suffix. It appears whole or not."""
        _files.save(self._client, matrix, path)

    def multiply(
        self,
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
        return _blas.multiply(
            self._client, a, b, alpha, beta, c, layout, verify, reproducible, precision
        )

    def multiply_triangular(
        self,
        a: ArrayLike,
        b: ArrayLike,
        *,
        lower: bool | None = None,
        unit_diagonal: bool = False,
        side: _triangular.Side = "left",
        alpha: complex = 1,
        layout: Layout | None = None,
    ) -> Matrix:
        """Submits α·a·b, or α·b·a from the right, reading one triangle of the square `a`.

        Without `lower`, that is the upper one, unless `a` has only zeros above its diagonal.
        """
        triangle = _triangular.Triangle(a, lower, unit_diagonal, side)
        return _triangular.multiply(self._client, triangle, b, alpha, layout)

    def solve_triangular(
        self,
        a: ArrayLike,
        b: ArrayLike,
        *,
        lower: bool | None = None,
        unit_diagonal: bool = False,
        side: _triangular.Side = "left",
        alpha: complex = 1,
        rcond: float | None = None,
        layout: Layout | None = None,
        verify: bool = False,
    ) -> Matrix:
        """Submits α·a⁻¹·b, or α·b·a⁻¹ from the right, reading one triangle of the square `a`.

        Without `lower`, that is the upper one, unless `a` has only zeros above its diagonal.
        It fails if a's scaled condition number is above 1/`rcond`, by default 1/ε.
        """
        triangle = _triangular.Triangle(a, lower, unit_diagonal, side)
        return _triangular.solve(self._client, triangle, b, alpha, rcond, layout, verify)

    def cholesky(
        self,
        a: ArrayLike,
        *,
        triangle: _solve.HermitianPart | None = None,
        layout: Layout | None = None,
        verify: bool = False,
        precision: Precision | None = None,
    ) -> Matrix:
        """Submits the lower triangular L with a = L·Lᴴ.

        `a` must be Hermitian to rounding or a bare triangle, unless `triangle` says which to read.
        It fails, naming the pivot, if `a` is not positive definite.
        """
        return _solve.cholesky(self._client, a, triangle, layout, verify, precision)

    def solve(
        self,
        a: ArrayLike,
        b: ArrayLike,
        *,
        positive_definite: bool = False,
        triangle: _solve.HermitianPart | None = None,
        rcond: float | None = None,
        layout: Layout | None = None,
        verify: bool = False,
        precision: Precision | None = None,
    ) -> Matrix:
        """Submits the x with a·x = b for a square `a`, by LU with partial pivoting.

        `positive_definite` is half the work, and treats `a` and `triangle` as `cholesky` does.
        It fails if a's scaled condition number is above 1/`rcond`, by default 1/(8·ε).
        """
        return _solve.solve(
            self._client, a, b, positive_definite, triangle, rcond, layout, verify, precision
        )

    @overload
    def qr(
        self,
        a: ArrayLike,
        *,
        r_only: Literal[False] = False,
        verify: bool = False,
        precision: Precision | None = None,
    ) -> _qr.QR: ...
    @overload
    def qr(
        self,
        a: ArrayLike,
        *,
        r_only: Literal[True],
        verify: bool = False,
        precision: Precision | None = None,
    ) -> Matrix: ...
    def qr(
        self,
        a: ArrayLike,
        *,
        r_only: bool = False,
        verify: bool = False,
        precision: Precision | None = None,
    ) -> _qr.QR | Matrix:
        """Submits a = Q·R, for any finite matrix. With `r_only` the result is just R."""
        return _qr.qr(self._client, a, r_only, verify, precision)

    def householder(self, reflectors: ArrayLike, tau: ArrayLike) -> _qr.Householder:
        """The Q of LAPACK's `geqrf`, or of a factorization whose parts were kept."""
        return _qr.householder(self._client, reflectors, tau)

    def lstsq(
        self,
        a: ArrayLike | _qr.Householder,
        b: ArrayLike,
        damp: float = 0,
        *,
        rcond: float | None = None,
        refine: bool = False,
        factorization: _qr.Householder | None = None,
        verify: bool = False,
        precision: Precision | None = None,
    ) -> _least_squares.LeastSquares:
        """Submits the shortest x that minimizes ‖a·x − b‖² + damp²·‖x‖², for each column of b.

        `a` may be a factorization, which is reused. `refine` corrects x with residuals in twice
        the precision; it needs the matrix, so give its `factorization` beside it. The solve fails
        if a's scaled condition number is above 1/`rcond`, by default 1/(32·ε).
        """
        return _least_squares.lstsq(
            self._client, a, b, damp, rcond, refine, factorization, verify, precision
        )

    @overload
    def svd(self, a: ArrayLike, *, compute_uv: Literal[True] = True) -> _svd.SVD: ...
    @overload
    def svd(self, a: ArrayLike, *, compute_uv: Literal[False]) -> Matrix: ...
    def svd(self, a: ArrayLike, *, compute_uv: bool = True) -> _svd.SVD | Matrix:
        """Submits a = u·diag(s)·vh, for a finite matrix whose shorter side is at most 8192.

        The shapes are those of NumPy's `full_matrices=False`. `compute_uv=False` gives s alone.
        """
        return _svd.svd(self._client, a, compute_uv)

    def truncated_svd(
        self,
        a: ArrayLike,
        rank: int,
        *,
        oversampling: int = 10,
        power_iterations: int = 2,
        seed: int = 0,
    ) -> _svd.SVD:
        """Submits the leading `rank` singular triplets of any finite matrix, from a random sketch.

        More `oversampling` and `power_iterations` bring it closer where the values decay slowly.
        """
        return _svd.truncated_svd(self._client, a, rank, oversampling, power_iterations, seed)

    @property
    def cyclic(self) -> Cyclic:
        """BLAS on a ring of slots: `s.cyclic.trsv(a, x, y, oldest=5, next=9)`."""
        return Cyclic(self._client)

    def lbfgs(
        self,
        shape: int | Sequence[int],
        history: int = 16,
        *,
        dtype: DTypeLike = "float64",
        name: str | None = None,
        ttl: Seconds | None = None,
    ) -> _lbfgs.Lbfgs:
        """A new, empty L-BFGS history that keeps `history` pairs of vectors of this shape.

        With a `name` it outlives the session, for `ttl` seconds or until it is deleted.
        """
        return _lbfgs.create(self._client, shape, history, dtype, name, ttl)

    def open_lbfgs(self, name: str) -> _lbfgs.Lbfgs:
        """The L-BFGS history that has this name now."""
        return _lbfgs.reopen(self._client, name)

    def plan[**P](
        self, operation: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs
    ) -> StepPlan:
        """How an operation would run, without running it: `s.plan(s.multiply, a, b)`."""
        return _steps.plan(lambda: operation(*args, **kwargs))

    def plan_on[**P](
        self, pool: PoolModel, operation: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs
    ) -> StepPlan:
        """The same for a pool that need not exist, such as `tw.PoolModel(ranks=1024)`."""
        return _steps.plan(lambda: operation(*args, **kwargs), pool)

    def matrix(self, name: str) -> Matrix:
        """The matrix that has this name now. The handle keeps it when another takes the name."""
        found = _names.find(self._client, name)
        if found.history_slots:
            raise errors.InvalidArgumentError(
                f"{name!r} is an L-BFGS history, not a matrix; find it with open_lbfgs()"
            )
        return Matrix(found)

    def matrices(self) -> dict[str, Matrix]:
        """Every named matrix on the pool, by name."""
        named = _names.find_all(self._client)
        return {name: Matrix(found) for name, found in named.items() if not found.history_slots}

    def delete(self, matrix: Matrix | _lbfgs.Lbfgs | str) -> None:
        """Deletes a matrix or history, by handle or by name. Jobs that already use it go on.

        A handle whose name has gone to another matrix only lets go of its own.
        """
        if isinstance(matrix, _lbfgs.Lbfgs):
            matrix = Matrix(matrix._resident)
        if isinstance(matrix, str):
            _names.delete_by_name(self._client, matrix)
        elif isinstance(matrix, Matrix) and not matrix._is_view:
            _steps.check_owner(self._client, matrix)
            _names.delete(matrix._resident)
        else:
            raise errors.InvalidArgumentError(
                "delete takes a name or a matrix's own handle, not a view; a view goes when it is "
                "dropped"
            )

    def status(self) -> Pool:
        """The pool's ranks, grid, memory and counters."""
        self._client.lease.flush()
        pool: Pool = self._client.connection.call_patiently("GetPool", GetPoolRequest())
        return pool

    def close(self) -> None:
        """Frees the unnamed matrices, cancels their jobs, and stops a private pool."""
        self._client.lease.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<tilewise.Session on {self.address}>"


def connect(
    address: str | None = None,
    token: str | None = None,
    *,
    lease: Seconds | None = None,
    token_file: FilePath | None = None,
    tls_ca: FilePath | None = None,
    tls_cert: FilePath | None = None,
    tls_key: FilePath | None = None,
    insecure: bool = False,
    scratch: bool = False,
) -> Session:
    """Joins the service at "host:port", "tls://host:port" or "unix:PATH".

    The address defaults to TILEWISE_SERVER, and each credential to the variable of its name, such
    as TILEWISE_TOKEN or TILEWISE_TLS_CA. Any of the PEM files turns TLS on. Without TLS, a token
    leaves this host only if `insecure`. If this process dies, its unnamed matrices go after `lease`
    seconds (60 by default). With `scratch`, a service with a state directory need not keep the
    session's matrices through a fault.
    """
    address = address or os.environ.get("TILEWISE_SERVER")
    if not address:
        raise errors.InvalidArgumentError(
            "give an address or set TILEWISE_SERVER; tilewise.local() starts a private pool"
        )
    _fork.claim_process()
    endpoint = resolve(address, token, token_file, tls_ca, tls_cert, tls_key, insecure)
    with contextlib.ExitStack() as cleanup:
        client = Client(endpoint, lease, cleanup)
    client.jobs.scratch = scratch
    return Session(client)
