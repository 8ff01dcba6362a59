"""The handle of a matrix on the pool: its life on the service, and the protocols of NumPy."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from types import ModuleType
from typing import Any, Self

import numpy as np

from tilewise import errors
from tilewise._graph import names
from tilewise._graph.elementwise import FUNCTIONS
from tilewise._graph.node import StoredMatrix
from tilewise._matrix import dispatch, memory
from tilewise._matrix.conversions import Conversions
from tilewise._matrix.handle import as_term, as_value
from tilewise._matrix.methods import Methods
from tilewise._transport.options import Seconds, time_to_live
from tilewise.v1.job_pb2 import StepReport
from tilewise.v1.service_pb2 import PersistMatrixRequest

__all__ = ["Matrix", "as_term", "as_value"]


class Matrix(Methods, Conversions):
    """A matrix, vector or single number on the pool, which behaves as a NumPy array does.

    Operations are recorded, and return without waiting. Slices and transposes are views. A write
    shows in the views of a handle, but never changes a named matrix. An unnamed matrix is freed
    when its last handle and view are dropped. Thread-safe.
    """

    __slots__ = ()
    # Makes subclasses of NumPy's array leave their operators to us, and not download an operand.
    __array_priority__ = 100

    @property
    def name(self) -> str | None:
        """The name that the matrix was given or found under. A view has none."""
        node = self._buffer.node
        return None if self._region is not None or node.is_view else node.stored.name

    @property
    def layout(self) -> str:
        """How the stored matrix is spread over the ranks."""
        return self._node.stored.layout

    @property
    def report(self) -> StepReport | None:
        """Waits, then tells how the step that made the matrix ran. None for an upload."""
        stored = self._node.stored
        stored.wait()
        return stored.result.report

    def wait(self) -> Self:
        """Blocks until the matrix is computed, and raises its job's error. Ctrl-C cancels it."""
        self._node.stored.wait()
        return self

    def persist(self, name: str, ttl: Seconds | None = None) -> Matrix:
        """Waits for the matrix and names it, so that it outlives the session.

        It stays until it is deleted, another matrix takes the name, or `ttl` seconds pass. A view,
        or a matrix that has another name, is copied first. Returns the named matrix.
        """
        request = PersistMatrixRequest(name=name, ttl=time_to_live(name, ttl))
        if (stored := self._own_matrix()) is None:
            return self.copy().persist(name, ttl)
        stored.wait()
        named = names.persist(stored, request)
        return self if named is stored else Matrix(named)

    def to_device(self, device: Any, /, stream: None = None) -> Self:
        """The handle itself, since it cannot leave its session."""
        if getattr(device, "_graph", None) is not self._graph:
            raise errors.InvalidArgumentError(
                f"a handle cannot move to {device!r}; download it with np.asarray()"
            )
        return self

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        namespace: ModuleType = dispatch.IMPLEMENTATIONS[dispatch.NAMESPACE](self, api_version)
        return namespace

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = ufunc.__name__
        if method != "__call__":
            key = getattr(np.ufunc, method)
            return dispatch.call(key, f"{name}.{method}", (ufunc, *inputs), options)
        if not options and FUNCTIONS.get(name) is ufunc:
            return self._apply(name, *inputs)
        return dispatch.call(np.ufunc, name, (ufunc, *inputs), options)

    def __array_function__(
        self,
        function: Callable[..., Any],
        types: Collection[type],
        arguments: tuple[Any, ...],
        options: Mapping[str, Any],
    ) -> Any:
        if not all(issubclass(kind, Matrix | np.ndarray) for kind in types):
            return NotImplemented
        if function in dispatch.CREATORS:  # NumPy has taken `like=` out of the options.
            options = {**options, "device": self.device}
        elif function not in dispatch.IMPLEMENTATIONS and _only_numbers([self, arguments, options]):
            return function(*downloaded(arguments), **downloaded(options))
        return dispatch.call(
            function, f"{function.__module__}.{function.__name__}", arguments, options
        )

    def __contains__(self, value: object) -> bool:
        found = self == value
        return bool(found.any() if isinstance(found, Matrix) else found)

    def __hash__(self) -> int:
        # `total in {15, 16}` would be False whatever its value.
        if self.size == 1:
            raise errors.ElementTypeError(
                "a handle on a single number is not hashable; use float(handle) as the key for its "
                "value, or id(handle) for the handle"
            )
        return object.__hash__(self)

    def __copy__(self) -> Matrix:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Matrix:
        return self.copy()

    def _own_matrix(self) -> StoredMatrix | None:
        """The matrix to name or to delete, once no copy shares it. A view has none."""
        if self._region is not None:
            return None
        memory.end_borrowing(self._node.stored)
        node = self._node
        return None if node.is_view else node.stored


def downloaded(value: Any) -> Any:
    """The value, with arrays for the handles in it. A 0-D handle gives one of NumPy's scalars."""
    if isinstance(value, Matrix):
        return value.numpy()[()]
    if isinstance(value, dict):
        return {key: downloaded(item) for key, item in value.items()}
    return type(value)(map(downloaded, value)) if type(value) in (list, tuple) else value


def _only_numbers(value: Any) -> bool:
    """Whether each handle in it is 0-D, and `downloaded` would find them all."""
    if isinstance(value, Matrix):
        return not value.shape
    if isinstance(value, dict):
        return _only_numbers(list(value.values()))
    if type(value) in (list, tuple):
        return all(map(_only_numbers, value))
    return isinstance(value, str | bytes | np.ndarray) or not isinstance(value, Collection)
