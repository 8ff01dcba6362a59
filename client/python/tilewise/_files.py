"""Streams matrix files to and from the pool, or lets the ranks read and write them."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tilewise import errors
from tilewise._client import Client
from tilewise._download import download, in_one_generation
from tilewise._matrix import Matrix
from tilewise._options import Layout, Seconds, layout_name, time_to_live
from tilewise._progress import Progress
from tilewise._steps import check_owner, submit
from tilewise._upload import upload
from tilewise._upload_files import upload_files
from tilewise.formats import create_matrix, file_bytes, find_files, is_text, open_matrix
from tilewise.v1.files_pb2 import SaveNpy
from tilewise.v1.job_pb2 import Step
from tilewise.v1.operand_pb2 import Operand
from tilewise.v1.service_pb2 import GetPoolRequest, InspectFilesRequest, UploadFilesOptions

PathLike = str | os.PathLike[str]


def load(
    client: Client,
    path: PathLike,
    *,
    name: str | None,
    ttl: Seconds | None,
    layout: Layout | None,
    separator: str | None,
    decimal: str | None,
    skip_rows: int | None,
) -> Matrix:
    lifetime = time_to_live(name, ttl)
    if (pattern := _under_data_root(client, path)) is not None:
        matrix = _load_on_ranks(client, pattern, layout)
        return matrix if name is None else matrix.persist(name, ttl)
    paths = find_files(path)
    if any(map(is_text, paths)):
        options = UploadFilesOptions(
            name=name,
            ttl=lifetime,
            layout=layout_name(layout),
            separator=separator,
            decimal=decimal,
            skip_rows=skip_rows,
        )
        resident, notes = upload_files(client, list(map(file_bytes, paths)), options)
    else:
        source = open_matrix(paths)
        shape = (source.shape[0] * source.shape[1],) if source.vector else source.shape
        resident = upload(
            client, source.blocks, source.dtype, shape, name=name, ttl=ttl, layout=layout
        )
        notes = list(source.notes)
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return Matrix(resident)


def save(client: Client, matrix: Matrix, path: PathLike) -> None:
    if not isinstance(matrix, Matrix):
        raise errors.ElementTypeError(
            f"save takes a matrix on the pool and then a path, not a {type(matrix).__name__}"
        )
    check_owner(client, matrix)
    if not matrix.ndim:
        matrix = matrix[None]
    if (relative := _under_data_root(client, path)) is None:
        _save_here(matrix, path)
        return

    def make_step(a: Operand) -> Step:
        return Step(save_npy=SaveNpy(a=a, path=relative, vector=matrix.ndim == 1))

    submit(client, make_step, [matrix.wait()], ndims=[])


def _under_data_root(client: Client, path: PathLike) -> str | None:
    """The path as the ranks know it, if it is of a .npy file that they can reach."""
    if Path(path).suffix != ".npy":
        return None
    if not (root := client.connection.call_patiently("GetPool", GetPoolRequest()).data_root):
        return None
    real, root = Path(os.path.realpath(path)), os.path.realpath(root)
    return str(real.relative_to(root)) if real.is_relative_to(root) else None


def _load_on_ranks(client: Client, pattern: str, layout: Layout | None) -> Matrix:
    with _as_file_errors():
        request = InspectFilesRequest(pattern=pattern)
        files = client.connection.call_patiently("InspectFiles", request)
    ndim = 1 if files.vector else 2
    (matrix,) = submit(client, lambda: Step(load_npy=files), [], ndims=[ndim], layout=layout)
    with _as_file_errors():
        return matrix.wait()


@contextlib.contextmanager
def _as_file_errors() -> Iterator[None]:
    """Makes a bad file raise the same exception, whichever side reads it."""
    try:
        yield
    except errors.NotFoundError as error:
        raise errors.MissingFileError(str(error)) from None
    except errors.InvalidArgumentError as error:
        raise errors.FileFormatError(str(error)) from None


def _save_here(matrix: Matrix, path: PathLike) -> None:
    in_one_generation(
        matrix._resident, matrix.nbytes, lambda generation: _write_bands(matrix, path, generation)
    )


def _write_bands(matrix: Matrix, path: PathLike, generation: int | None) -> None:
    view = matrix._view.as_2d()
    with create_matrix(path, matrix.dtype, matrix.shape) as sink:
        matrix.wait()
        with Progress("save", matrix.nbytes) as progress:
            saved = 0
            for row, col, rows, cols in sink.bands():
                band = np.empty((rows, cols), matrix.dtype, sink.order)
                part = view.index(np.s_[row : row + rows, col : col + cols])
                download(matrix._resident, part, band, lambda _: None, generation)
                sink.write(band)
                saved += band.nbytes
                progress.show(saved)
