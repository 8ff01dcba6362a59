"""The table through which NumPy's calls on handles reach the layers above."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tilewise import errors

# By NumPy's function or ufunc. `np.ufunc` stands for a call of any ufunc, with all its options, and
# a method such as `np.ufunc.reduce` for that of every ufunc.
IMPLEMENTATIONS: dict[object, Callable[..., Any]] = {}
# The functions that come here through `like=`, and get its `device`.
CREATORS: set[object] = set()
# The key of the function that gives a device's Array API namespace.
NAMESPACE = "__array_namespace__"


def implements[F: Callable[..., Any]](*functions: object) -> Callable[[F], F]:
    """Has NumPy's `functions` call the decorated one when an argument is a handle.

    It takes NumPy's parameters, in their order, and leaves out those that the pool does not have.
    """

    def register(implementation: F) -> F:
        for function in functions:
            if IMPLEMENTATIONS.setdefault(function, implementation) is not implementation:
                raise errors.InternalError(f"{function} is implemented twice")
        return implementation

    return register


def in_numpy(name: str) -> list[object]:
    """NumPy's function of this name, unless the installed version is older than that."""
    return [getattr(np, name)] if hasattr(np, name) else []


def call(key: object, name: str, arguments: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """Runs what is entered under `key`, which the user knows as `name`."""
    if (implementation := IMPLEMENTATIONS.get(key)) is None:
        raise unsupported(name)
    try:
        return implementation(*arguments, **options)
    except TypeError:
        try:
            inspect.signature(implementation).bind(*arguments, **options)
        except TypeError as mismatch:
            raise unsupported(f"{name} with these arguments ({mismatch})") from None
        raise


def unsupported(what: str) -> errors.ElementTypeError:
    return errors.ElementTypeError(
        f"the pool cannot run {what}; download the operands with np.asarray() or .numpy()"
    )
