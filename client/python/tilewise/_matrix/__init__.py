"""The layer of `Matrix`, the handle that users hold on a node of the graph."""
