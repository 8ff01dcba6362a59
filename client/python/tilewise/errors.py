"""The exceptions that Tilewise raises, one for each cause.

Each derives from `Error`, and also from the built-in exception that NumPy or the standard library
would raise in its place.
"""

import numpy as np


class Error(Exception):
    """The base of every Tilewise exception."""


class InvalidArgumentError(Error, ValueError):
    """An argument is wrong, such as shapes that do not match. Trying again will not help."""


class LinAlgError(InvalidArgumentError, np.linalg.LinAlgError):
    """A solver cannot use a matrix: it is singular, indefinite, not finite or misshapen."""


class ElementTypeError(Error, TypeError):
    """The elements are not numbers, or are of a type that the operation cannot take."""


class IndexingError(Error, IndexError):
    """An index is out of range, or is of a kind that NumPy does not take either."""


class AxisError(InvalidArgumentError, IndexingError, np.exceptions.AxisError):
    """The matrix has no such axis."""


class SliceError(IndexingError, ElementTypeError):
    """A bound or the step of a slice is no integer."""


class DimensionError(ElementTypeError, InvalidArgumentError, IndexingError):
    """An array, or the result of a call or of an index, has more than two dimensions."""


class FileFormatError(Error, ValueError):
    """A file does not hold a matrix in the format that its name promises."""


class FileAccessError(Error, OSError):
    """A file cannot be opened, read or written."""


class MissingFileError(FileAccessError, FileNotFoundError):
    """No file has the path or matches the pattern."""


class NotFoundError(Error, LookupError):
    """The matrix, job or session does not exist, or no longer does."""


class PreconditionError(Error, RuntimeError):
    """The session or the service is not in a state that allows the call."""


class OutOfMemoryError(Error, MemoryError):
    """The work does not fit in the pool's memory, or passes another of the service's limits."""


class PermissionDeniedError(Error, PermissionError):
    """The service refuses the caller or the path."""


class UnavailableError(Error, ConnectionError):
    """The service cannot be started or reached, or its pool was lost. Trying again may help."""


class DeadlineExceededError(Error, TimeoutError):
    """The time allowed has passed."""


class CancelledError(Error):
    """The job was cancelled."""


class DataLossError(Error):
    """A matrix was lost with its pool, or data was damaged on its way."""


class InternalError(Error, RuntimeError):
    """The service failed in a way that the caller did not cause."""
