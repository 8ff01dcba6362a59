"""Dense linear algebra on a pool of CPUs or GPUs.

with tw.local(ranks=4) as s:      # or tw.connect("host:7410")
    a = s.upload(A)               # stays on the pool
    G = (a.H @ a).numpy()
"""

from tilewise import array_api
from tilewise._functions.cyclic.history import Lbfgs
from tilewise._functions.eigenpairs import EighResult
from tilewise._functions.factor.lu_factors import LU
from tilewise._functions.householder.least_squares import LeastSquares
from tilewise._functions.householder.reflectors import QR, Householder
from tilewise._functions.linear_operator import aslinearoperator
from tilewise._functions.spectral import SVD
from tilewise._local import local
from tilewise._matrix.matrix import Matrix
from tilewise._session import Session, connect
from tilewise.errors import (
    AxisError,
    CancelledError,
    DataLossError,
    DeadlineExceededError,
    DimensionError,
    ElementTypeError,
    Error,
    FileAccessError,
    FileFormatError,
    IndexingError,
    InternalError,
    InvalidArgumentError,
    LinAlgError,
    MissingFileError,
    NotFoundError,
    OutOfMemoryError,
    PermissionDeniedError,
    PreconditionError,
    SliceError,
    UnavailableError,
)
from tilewise.v1.pool_pb2 import PoolModel

__all__ = [
    "LU",
    "QR",
    "SVD",
    "AxisError",
    "CancelledError",
    "DataLossError",
    "DeadlineExceededError",
    "DimensionError",
    "EighResult",
    "ElementTypeError",
    "Error",
    "FileAccessError",
    "FileFormatError",
    "Householder",
    "IndexingError",
    "InternalError",
    "InvalidArgumentError",
    "Lbfgs",
    "LeastSquares",
    "LinAlgError",
    "Matrix",
    "MissingFileError",
    "NotFoundError",
    "OutOfMemoryError",
    "PermissionDeniedError",
    "PoolModel",
    "PreconditionError",
    "Session",
    "SliceError",
    "UnavailableError",
    "array_api",
    "aslinearoperator",
    "connect",
    "local",
]
