"""Streams matrix files to and from the pool, or lets the ranks read and write them."""

import contextlib
import functools
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from tilewise import errors
from tilewise._functions.arguments import HasGraph
from tilewise._graph import elementwise, transfer
from tilewise._graph.graph import Graph
from tilewise._graph.node import Node, StoredMatrix, ViewNode
from tilewise._graph.steps import submit
from tilewise._matrix.matrix import Matrix
from tilewise._transport.elements import ELEMENT_TYPES, DType, checked_dtype, pool_dtype
from tilewise._transport.endpoint import FilePath
from tilewise._transport.options import Layout, Seconds, layout_name, time_to_live
from tilewise._transport.progress import Progress
from tilewise._transport.upload_files import upload_files
from tilewise.formats import create_matrix, file_bytes, find_files, is_text, open_matrix
from tilewise.formats.base import check_conversion, converted
from tilewise.formats.columns import Columns, Missing, TableOptions
from tilewise.v1.files_pb2 import SaveNpy
from tilewise.v1.service_pb2 import GetPoolRequest, InspectFilesRequest, UploadFilesOptions


def load(
    session: HasGraph,
    path: FilePath,
    name: str | None = None,
    *,
    key: str | None = None,
    ttl: Seconds | None = None,
    layout: Layout | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    skip_rows: int | None = None,
    columns: Columns | None = None,
    exclude: Columns | None = None,
    missing: Missing = "error",
    dtype: DTypeLike | None = None,
) -> Matrix:
    """Streams a file, or the row shards of a glob or a folder, onto the pool.

    `key` chooses among the arrays of an .npz, HDF5, NetCDF, Zarr, safetensors or MATLAB file.
    `separator`, `decimal` and `skip_rows` override what is detected in a CSV or TSV file.
    `columns` and `exclude` choose a table's columns, by name or by position from 0.
    `missing="nan"` reads its missing cells as NaN. `dtype` is a floating or complex type.
    """
    graph = session._graph
    lifetime = time_to_live(name, ttl)
    table = TableOptions.checked(columns, exclude, missing)
    target = None if dtype is None else checked_dtype(dtype)
    as_stored = key is None and not table.selects
    if as_stored and (pattern := _under_data_root(graph, path)) is not None:
        matrix = _load_on_ranks(graph, pattern, layout, target)
        return matrix if name is None else matrix.persist(name, ttl)
    paths = find_files(path)
    if key is None and any(map(is_text, paths)):
        options = UploadFilesOptions(
            name=name,
            ttl=lifetime,
            layout=layout_name(layout),
            separator=separator,
            decimal=decimal,
            skip_rows=skip_rows,
            type=None if target is None else ELEMENT_TYPES[target],
        )
        graph.flush()  # The dropped matrices may hold the memory that this one needs.
        own = functools.partial(StoredMatrix.claim, graph)
        node: Node
        files = [file_bytes(path, table) for path in paths]
        node, notes = upload_files(graph.client, files, options, table, own)
    else:
        source = open_matrix(paths, table, key)
        if target is not None:
            source = converted(source, target, paths[0])
        shape = source.array_shape
        try:
            node = transfer.upload(graph, source.blocks, source.dtype, shape, name, ttl, layout)
        except errors.OutOfMemoryError as error:
            raise errors.OutOfMemoryError(f"{os.fspath(path)}: {error}") from None
        notes = list(source.notes)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return Matrix(node)


def save(session: HasGraph, matrix: Matrix, path: FilePath, *, key: str | None = None) -> None:
    """Streams a matrix into a file, in the format of its suffix. It appears whole or not.

    In HDF5, Zarr and safetensors, `key` adds or replaces one array and keeps the others.
    """
    if not isinstance(matrix, Matrix):
        raise errors.ElementTypeError(
            f"save takes a matrix on the pool and then a path, not a {type(matrix).__name__}"
        )
    graph, node = session._graph, matrix._node
    node.check_owner(graph)
    if node.dtype.kind not in "fc":
        node = elementwise.convert(node, pool_dtype(node.dtype))
    if not node.ndim:
        node = node[None]
    if key is not None or (relative := _under_data_root(graph, path)) is None:
        transfer.in_one_generation(node, functools.partial(_write_bands, node, path, key))
    else:
        node.stored.wait()
        submit(graph, SaveNpy(path=relative, vector=node.ndim == 1), ndims=[], a=node)


def _under_data_root(graph: Graph, path: FilePath) -> str | None:
    """The path as the ranks know it, if it is of a .npy file that they can reach."""
    if Path(path).suffix != ".npy":
        return None
    if not (root := graph.client.connection.call_patiently("GetPool", GetPoolRequest()).data_root):
        return None
    real, root = Path(os.path.realpath(path)), os.path.realpath(root)
    return str(real.relative_to(root)) if real.is_relative_to(root) else None


def _load_on_ranks(
    graph: Graph, pattern: str, layout: Layout | None, dtype: DType | None
) -> Matrix:
    with _as_file_errors():
        request = InspectFilesRequest(pattern=pattern)
        files = graph.client.connection.call_patiently("InspectFiles", request)
    if dtype is not None:
        stored = next(known for known, code in ELEMENT_TYPES.items() if code == files.type)
        check_conversion(pattern, stored, dtype)
        files.type = ELEMENT_TYPES[dtype]
    ndim = 1 if files.vector else 2
    (node,) = submit(graph, files, [ndim], layout)
    with _as_file_errors():
        return Matrix(node).wait()


@contextlib.contextmanager
def _as_file_errors() -> Iterator[None]:
    """Makes a bad file raise the same exception, whichever side reads it."""
    try:
        yield
    except errors.NotFoundError as error:
        raise errors.MissingFileError(str(error)) from None
    except errors.InvalidArgumentError as error:
        raise errors.FileFormatError(str(error)) from None


def _write_bands(node: Node, path: FilePath, key: str | None, generation: int | None) -> None:
    matrix = ViewNode(node.stored, node.view.as_2d())
    with create_matrix(path, node.dtype, node.shape, key) as sink:
        node.stored.wait()
        with Progress("save", node.nbytes) as progress:
            saved = 0
            for row, col, rows, cols in sink.bands():
                band = np.empty((rows, cols), node.dtype, sink.order)
                part = matrix[row : row + rows, col : col + cols]
                transfer.fetch(part, band, lambda _: None, generation)
                sink.write(band)
                saved += band.nbytes
                progress.show(saved)
