"""A session on a pool: the entry to everything else."""

import contextlib
import os
from collections.abc import Callable
from typing import Self

from tilewise import errors
from tilewise._functions import arrays, eigenpairs, files, product, spectral
from tilewise._functions.cyclic import blas, history
from tilewise._functions.factor import lu_factors, square, triangular
from tilewise._functions.householder import least_squares, reflectors
from tilewise._graph import names, steps
from tilewise._graph.graph import Graph
from tilewise._matrix import notebook
from tilewise._matrix.matrix import Matrix
from tilewise._transport import fork
from tilewise._transport.client import Client
from tilewise._transport.endpoint import FilePath, resolve
from tilewise._transport.options import Precision, Seconds, duration, time_to_live
from tilewise.v1.job_pb2 import StepPlan
from tilewise.v1.pool_pb2 import Pool, PoolModel
from tilewise.v1.service_pb2 import GetPoolRequest, PersistMatrixRequest


class Session:
    """A client's hold on a pool, made by `connect` or `local`. Thread-safe.

    Its unnamed matrices go when it ends: on `close`, at the end of a `with` block, when neither it
    nor any of its handles is left, or at exit.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._graph = Graph(client)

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
        self._graph.flush()
        self._client.jobs.timeout = timeout

    @property
    def precision(self) -> Precision:
        """The arithmetic of large products from now on, in `@` too, unless a call states its own.

        "auto" (the default: the fastest that keeps native's error bound), "native", "emulated" (on
        a GPU's integer tensor cores), "tf32", or the number of bits that each row and column keeps.
        `report.precision` says what ran.
        """
        return self._graph.precision

    @precision.setter
    def precision(self, precision: Precision) -> None:
        self._graph.precision = precision

    # Each operation is a function whose first argument is the session, so it serves as a method.
    upload = arrays.upload
    zeros = arrays.zeros
    ones = arrays.ones
    full = arrays.full
    eye = arrays.eye
    diag = arrays.diag
    random = arrays.random
    combine = arrays.combine
    concatenate = arrays.concatenate
    vdot = arrays.vdot
    load = files.load
    save = files.save
    multiply = product.multiply
    multiply_triangular = triangular.multiply_triangular
    solve_triangular = triangular.solve_triangular
    cholesky = square.cholesky
    lu = lu_factors.lu
    solve = square.solve
    cho_solve = square.cho_solve
    inv = square.inv
    determinant = square.determinant
    qr = reflectors.qr
    householder = reflectors.householder
    lstsq = least_squares.lstsq
    eigvalsh = eigenpairs.eigvalsh
    eigh = eigenpairs.eigh
    svd = spectral.svd
    truncated_svd = spectral.truncated_svd
    lbfgs = history.lbfgs
    open_lbfgs = history.open_lbfgs

    @property
    def cyclic(self) -> blas.Cyclic:
        """BLAS on a ring of slots: `s.cyclic.trsv(a, x, y, oldest=5, next=9)`."""
        return blas.Cyclic(self._graph)

    def plan[**P](
        self, operation: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs
    ) -> StepPlan:
        """How an operation would run, without running it: `s.plan(s.multiply, a, b)`."""
        return steps.plan(self._graph, lambda: operation(*args, **kwargs))

    def plan_on[**P](
        self, pool: PoolModel, operation: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs
    ) -> StepPlan:
        """The same for a pool that need not exist, such as `tw.PoolModel(ranks=1024)`."""
        return steps.plan(self._graph, lambda: operation(*args, **kwargs), pool)

    def matrix(self, name: str) -> Matrix:
        """The matrix that has this name now. The handle keeps it when another takes the name."""
        found = names.find(self._graph, name)
        if found.history_slots:
            raise errors.InvalidArgumentError(
                f"{name!r} is an L-BFGS history, not a matrix; find it with open_lbfgs()"
            )
        return Matrix(found)

    def matrices(self) -> dict[str, Matrix]:
        """Every named matrix on the pool, by name."""
        named = names.find_all(self._graph)
        return {name: Matrix(found) for name, found in named.items() if not found.history_slots}

    def rename(self, name: str, new_name: str, ttl: Seconds | None = None) -> None:
        """Moves the name of a matrix or history in one step, with no copy.

        A matrix that had `new_name` loses it. The expiry stays as it is, unless there is a `ttl`.
        """
        request = PersistMatrixRequest(
            matrix={"name": name}, name=new_name, ttl=time_to_live(new_name, ttl), rename=True
        )
        names.rename(self._graph, request)

    def delete(self, matrix: Matrix | history.Lbfgs | str) -> None:
        """Deletes a matrix or history, by handle or by name. Jobs that already use it go on.

        A handle whose name has gone to another matrix only lets go of its own.
        """
        if isinstance(matrix, history.Lbfgs):
            matrix = Matrix(matrix._stored)
        if isinstance(matrix, str):
            names.delete_by_name(self._graph, matrix)
        elif isinstance(matrix, Matrix) and (stored := matrix._own_matrix()) is not None:
            stored.check_owner(self._graph)
            names.delete(stored)
        else:
            raise errors.InvalidArgumentError(
                "delete takes a name or a matrix's own handle, not a view; a view goes when it is "
                "dropped"
            )

    def status(self) -> Pool:
        """The pool's ranks, grid, memory and counters."""
        self._graph.flush()
        pool: Pool = self._client.connection.call_patiently("GetPool", GetPoolRequest())
        return pool

    def close(self) -> None:
        """Frees the unnamed matrices, cancels their jobs, and stops a private pool."""
        self._graph.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<tilewise.Session on {self.address}>"

    def _repr_html_(self) -> str:
        return notebook.session_html(repr(self), self._client)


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
    fork.claim_process()
    endpoint = resolve(address, token, token_file, tls_ca, tls_cert, tls_key, insecure)
    with contextlib.ExitStack() as cleanup:
        client = Client(endpoint, lease, cleanup)
    client.jobs.scratch = scratch
    return Session(client)
