"""Sends the bytes of files to the service, which reads them into a matrix."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from tilewise import errors
from tilewise._transport.client import Client
from tilewise._transport.connection import Patience
from tilewise._transport.progress import POLL_SECONDS, Progress
from tilewise._transport.shield import shielded
from tilewise.formats import FileBytes
from tilewise.formats.columns import Column, TableOptions
from tilewise.v1.matrix_pb2 import Matrix
from tilewise.v1.service_pb2 import (
    MISSING_CELLS_NAN,
    FileHeader,
    TableColumn,
    UploadFilesOptions,
    UploadFilesRequest,
    UploadFilesResponse,
)


def upload_files[Owner](
    client: Client,
    files: list[FileBytes],
    options: UploadFilesOptions,
    table: TableOptions,
    own: Callable[[Matrix], Owner],
) -> tuple[Owner, list[str]]:
    """The matrix's owner, and the notes for the user. Starts again if the connection breaks.

    `own` is called for any matrix that is made, even after Ctrl-C, so that its owner frees it.
    """
    options.session_id = client.lease.session_id
    options.scratch = client.jobs.scratch
    options.file_count = len(files)
    options.columns.extend(map(_table_column, table.columns or ()))
    options.exclude.extend(map(_table_column, table.exclude))
    if table.missing == "nan":
        options.missing = MISSING_CELLS_NAN
    patience = Patience(client.connection)
    furthest = 0
    with Progress("load", sum(file.size for file in files)) as progress:
        while True:
            attempt = _Attempt(client, files, options, own)
            try:
                return attempt.run(progress)
            except errors.UnavailableError as error:
                if attempt.sent > furthest:
                    furthest = attempt.sent
                    patience.progressed()
                patience.pause_or_raise(error)


def _table_column(column: Column) -> TableColumn:
    return TableColumn(name=column) if isinstance(column, str) else TableColumn(position=column)


def _label(file: FileBytes) -> str:
    """The protocol takes only UTF-8, which a path need not be."""
    return file.path.encode(errors="backslashreplace").decode()


class _Attempt[Owner]:
    """One call. A stream that ends early makes no matrix, so that is how it is given up."""

    def __init__(
        self,
        client: Client,
        files: list[FileBytes],
        options: UploadFilesOptions,
        own: Callable[[Matrix], Owner],
    ) -> None:
        self.sent = 0
        self._client = client
        self._files = files
        self._options = options
        self._own = own
        self._call: Any = None
        self._stopped = False
        # gRPC reads the messages on a thread of its own, and would log and hide an exception.
        self._unreadable: list[Exception] = []

    def run(self, progress: Progress) -> tuple[Owner, list[str]]:
        try:
            while (result := shielded(self._poll)) is None:
                progress.show(self.sent)
        except BaseException:
            self._stopped = True
            shielded(self._give_up)
            raise
        return result

    def _poll(self) -> tuple[Owner, list[str]] | None:
        if self._call is None:
            self._call = self._client.connection.start_upload(0, self._messages(), "UploadFiles")
        try:
            response = UploadFilesResponse.FromString(self._call.result(POLL_SECONDS))
        except (grpc.FutureTimeoutError, grpc.FutureCancelledError):
            return None
        except grpc.RpcError as error:
            raise self._explain(error) from None
        notes = [*(note for file in self._files for note in file.notes), *response.notes]
        return self._own(response.matrix), notes

    def _give_up(self) -> None:
        if self._call is None or self._call.cancel():
            return
        # The call had ended. If it made a matrix, nobody will hold that.
        with contextlib.suppress(grpc.RpcError, grpc.FutureCancelledError):
            self._own(UploadFilesResponse.FromString(self._call.result()).matrix)

    def _explain(self, failure: grpc.RpcError) -> Exception:
        if self._unreadable:
            return self._unreadable.pop()
        error = self._client.connection.translate(failure)
        # The fault of a file starts with its name, and that of an option does not.
        of_a_file = any(str(error).startswith(f"{_label(file)}: ") for file in self._files)
        if isinstance(error, errors.InvalidArgumentError) and of_a_file:
            return errors.FileFormatError(str(error))
        return error

    def _messages(self) -> Iterator[bytes]:
        yield UploadFilesRequest(options=self._options).SerializeToString()
        try:
            for file in self._files:
                header = FileHeader(name=_label(file), size=file.size, columns=file.columns)
                yield UploadFilesRequest(file=header).SerializeToString()
                for chunk in file.chunks():
                    if self._stopped:
                        return
                    yield UploadFilesRequest(data=chunk).SerializeToString()
                    self.sent += len(chunk)
        except Exception as error:
            self._unreadable.append(error)
