"""The exceptions for gRPC's status codes."""

import grpc

from tilewise import errors
from tilewise.v1.job_pb2 import ERROR_CAUSE_INDEX, ERROR_CAUSE_LINEAR_ALGEBRA


class AbortedError(errors.UnavailableError):
    """The call would fail again as it is: for a download, the matrix has a new generation."""


class OutOfRangeError(errors.InvalidArgumentError, errors.IndexingError):
    """The service found an index outside its axis."""


_ERRORS: dict[int, type[errors.Error]] = {
    code.value[0]: error
    for code, error in {
        grpc.StatusCode.CANCELLED: errors.CancelledError,
        grpc.StatusCode.INVALID_ARGUMENT: errors.InvalidArgumentError,
        grpc.StatusCode.OUT_OF_RANGE: errors.InvalidArgumentError,
        grpc.StatusCode.DEADLINE_EXCEEDED: errors.DeadlineExceededError,
        grpc.StatusCode.NOT_FOUND: errors.NotFoundError,
        grpc.StatusCode.ALREADY_EXISTS: errors.PreconditionError,
        grpc.StatusCode.FAILED_PRECONDITION: errors.PreconditionError,
        grpc.StatusCode.UNIMPLEMENTED: errors.PreconditionError,
        grpc.StatusCode.PERMISSION_DENIED: errors.PermissionDeniedError,
        grpc.StatusCode.UNAUTHENTICATED: errors.PermissionDeniedError,
        grpc.StatusCode.RESOURCE_EXHAUSTED: errors.OutOfMemoryError,
        grpc.StatusCode.ABORTED: AbortedError,
        grpc.StatusCode.UNAVAILABLE: errors.UnavailableError,
        grpc.StatusCode.DATA_LOSS: errors.DataLossError,
    }.items()
}
_BY_CAUSE: dict[tuple[type[errors.Error], int], type[errors.Error]] = {
    (errors.InvalidArgumentError, ERROR_CAUSE_LINEAR_ALGEBRA): errors.LinAlgError,
    (errors.InvalidArgumentError, ERROR_CAUSE_INDEX): OutOfRangeError,
}


def error_for(code: int, message: str, cause: int) -> errors.Error:
    """The exception for a gRPC status code and an `ErrorCause`."""
    error = _ERRORS.get(code, errors.InternalError)
    return _BY_CAUSE.get((error, cause), error)(message)
