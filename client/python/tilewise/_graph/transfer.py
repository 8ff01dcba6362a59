"""Uploads that make stored matrices, and downloads of nodes."""

import contextlib
import functools
from collections.abc import Callable

import numpy as np

from tilewise import errors
from tilewise._graph.graph import Graph
from tilewise._graph.node import Node, StoredMatrix
from tilewise._transport.download import Download
from tilewise._transport.elements import ELEMENT_TYPES, Array, DType, as_2d, on_wire
from tilewise._transport.options import Layout, Seconds, layout_name, time_to_live
from tilewise._transport.progress import Progress
from tilewise._transport.shield import shielded
from tilewise._transport.status import AbortedError
from tilewise._transport.tiles import TILE_BYTES
from tilewise._transport.upload import BlockSource, Upload
from tilewise.v1.matrix_pb2 import MatrixSpec
from tilewise.v1.service_pb2 import CommitMatrixRequest, CreateMatrixRequest, GetMatrixRequest

_MAX_GENERATIONS = 10
# A result of up to this size comes back on the stream of batches.
_MAX_FETCH_BYTES = 256 << 10
# One of this size comes whole even if only a part of it is wanted.
_FEW_BYTES = 4 << 10


def upload(
    graph: Graph,
    blocks: BlockSource,
    dtype: DType,
    shape: tuple[int, ...],
    name: str | None = None,
    ttl: Seconds | None = None,
    layout: Layout | None = None,
) -> Node:
    """Makes a matrix of `blocks`. If that fails, nothing is left on the pool."""
    client, call = graph.client, graph.client.connection.call_patiently
    rows, cols = (*shape, 1, 1)[:2]
    spec = MatrixSpec(type=ELEMENT_TYPES[dtype], rows=rows, cols=cols, layout=layout_name(layout))
    request = CreateMatrixRequest(
        spec=spec,
        name=name,
        ttl=time_to_live(name, ttl),
        session_id=client.lease.session_id,
        vector=len(shape) == 1,
        scratch=client.jobs.scratch,
    )
    graph.flush()  # The dropped matrices may hold the memory that this one needs.
    stored = shielded(
        lambda: StoredMatrix.claim(graph, call("CreateMatrix", request), ndim=len(shape))
    )
    try:
        Upload(client.connection, stored.id, dtype, rows * cols).send(blocks)
        call("CommitMatrix", CommitMatrixRequest(matrix_id=stored.id))
    except BaseException:
        stored.release()
        client.lease.drop_now(stored.id)
        raise
    return stored


def download(node: Node, out: Array | None = None) -> Array:
    """Waits for the node, and returns its elements in `out` or in a new array."""
    if out is None:
        out = np.empty(node.shape, node.dtype)
    if _comes_with_its_batch(node):
        _take_from_batch(node, out)
        return out
    node.stored.wait()
    with Progress("download", node.nbytes) as progress:
        in_one_generation(node, functools.partial(fetch, node, np.asarray(out), progress.show))
    return out


def _comes_with_its_batch(node: Node) -> bool:
    stored = node.stored
    computed = stored.result.job_id or not stored.result.ready
    return bool(computed) and stored.nbytes <= max(min(node.nbytes, _MAX_FETCH_BYTES), _FEW_BYTES)


def _take_from_batch(node: Node, out: Array) -> None:
    stored = node.stored
    data = stored.graph.fetch(stored.result)
    if len(data) != stored.nbytes:
        raise errors.DataLossError(f"{node!r} came back as {len(data)} bytes")
    if node is stored:
        out[...] = np.ndarray(node.shape, on_wire(node.dtype), data)
        return
    view = node.view
    whole = np.ndarray(stored.view.window[2:], on_wire(node.dtype), data)
    shown = whole[view.window.slices].T if view.transposed else whole[view.window.slices]
    out[...] = (shown.conj() if view.conjugated else shown).reshape(node.shape)


def fetch(node: Node, out: Array, report: Callable[[int], None], generation: int | None) -> None:
    """Fills `out`, which has the node's shape, and now and then reports the bytes received."""
    stored, view = node.stored, node.view
    out = as_2d(out).T if view.transposed else as_2d(out)
    Download(
        stored.connection, stored.id, node.dtype, view.window, view.conjugated, generation, out
    ).run(report)


def in_one_generation(node: Node, read: Callable[[int | None], None]) -> None:
    """Calls `read(generation)`, and again if the service recomputes the matrix meanwhile."""
    connection = node.stored.connection
    if not connection.durable or node.nbytes <= TILE_BYTES:
        return read(None)
    request = GetMatrixRequest(matrix=node.stored.ref())
    for _ in range(_MAX_GENERATIONS - 1):
        with contextlib.suppress(AbortedError):
            return read(connection.call_patiently("GetMatrix", request).generation)
    return read(connection.call_patiently("GetMatrix", request).generation)
