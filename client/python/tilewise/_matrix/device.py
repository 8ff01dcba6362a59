"""Where a handle lives."""

from tilewise._graph.graph import Graph


class Device:
    """A session, as the Array API sees it. `device=` takes this or the session itself."""

    __slots__ = ("_graph",)

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and other._graph is self._graph

    def __hash__(self) -> int:
        return id(self._graph)

    def __repr__(self) -> str:
        return f"<tilewise.Device on {self._graph.client.connection.address}>"
