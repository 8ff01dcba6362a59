"""A session's own copy of the namespace, in which `device=None` means that session."""

import functools
import weakref
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from tilewise import errors
from tilewise._graph.graph import Graph
from tilewise._matrix.device import Device
from tilewise._matrix.matrix import Matrix
from tilewise.array_api.inspection import Info

VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
# The functions that may have no array to take a device from.
_CREATORS = "arange asarray empty eye from_dlpack full linspace ones zeros"

_namespaces = weakref.WeakKeyDictionary[Graph, ModuleType]()


def namespace_of(contents: Mapping[str, Any], matrix: Matrix, version: str | None) -> ModuleType:
    if version is not None and version not in VERSIONS:
        raise errors.InvalidArgumentError(
            f"the Array API has no version {version!r} here; there are {', '.join(VERSIONS)}"
        )
    graph = matrix._graph
    return _namespaces.get(graph) or _namespaces.setdefault(
        graph, _new(contents, weakref.ref(graph))
    )


def _new(contents: Mapping[str, Any], reference: weakref.ref[Graph]) -> ModuleType:
    """Libraries cache namespaces, so one must not keep its session open."""

    def own_device() -> Device:
        if (graph := reference()) is None:
            raise errors.PreconditionError("the session of this namespace has ended")
        return Device(graph)

    def bound(function: Callable[..., Matrix]) -> Callable[..., Matrix]:
        @functools.wraps(function)
        def create(*arguments: Any, device: Any = None, **options: Any) -> Matrix:
            return function(
                *arguments, device=own_device() if device is None else device, **options
            )

        return create

    namespace = ModuleType(contents["__name__"], contents["__doc__"])
    vars(namespace).update(
        {name: contents[name] for name in [*contents["__all__"], "__all__"]},
        **{name: bound(contents[name]) for name in _CREATORS.split()},
        __array_namespace_info__=lambda: Info(own_device()),
    )
    return namespace
