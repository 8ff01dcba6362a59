"""Finds, names, renames and deletes matrices and histories."""

import contextlib

from tilewise import errors
from tilewise._graph.graph import Graph
from tilewise._graph.node import StoredMatrix
from tilewise._transport.client import Client
from tilewise._transport.shield import shielded
from tilewise.v1.matrix_pb2 import MatrixRef
from tilewise.v1.service_pb2 import (
    DeleteMatrixRequest,
    GetMatrixRequest,
    ListMatricesRequest,
    PersistMatrixRequest,
)


def find(graph: Graph, name: str) -> StoredMatrix:
    """What has the name now. It stays when another takes the name."""
    client = graph.client
    request = GetMatrixRequest(matrix=MatrixRef(name=name), session_id=client.lease.session_id)
    # In one piece, so that the hold has an owner to end it even after Ctrl-C.
    return shielded(
        lambda: StoredMatrix.claim(graph, client.connection.call_patiently("GetMatrix", request))
    )


def find_all(graph: Graph) -> dict[str, StoredMatrix]:
    client = graph.client
    request = ListMatricesRequest(session_id=client.lease.session_id)

    def read_page() -> dict[str, StoredMatrix]:
        page = client.connection.call_patiently("ListMatrices", request)
        request.page_token = page.next_page_token
        return {found.name: StoredMatrix.claim(graph, found) for found in page.matrices}

    named = shielded(read_page)
    while request.page_token:
        named |= shielded(read_page)
    return named


def persist(stored: StoredMatrix, request: PersistMatrixRequest) -> StoredMatrix:
    """What got the name: `stored`, or a copy if that has another name."""
    client = stored.graph.client
    request.matrix.id = stored.id
    request.session_id = client.lease.session_id

    def give_name() -> StoredMatrix:
        named = client.connection.call_patiently("PersistMatrix", request)
        if named.id != stored.id:
            return StoredMatrix.claim(stored.graph, named, ndim=stored.ndim)
        stored.name = request.name
        return stored

    return shielded(give_name)


def rename(graph: Graph, request: PersistMatrixRequest) -> None:
    connection = graph.client.connection
    graph.flush()  # Recorded operations may read the matrix that loses the new name.
    found = connection.call_patiently("GetMatrix", GetMatrixRequest(matrix=request.matrix))
    try:
        connection.call("PersistMatrix", request)
    except errors.UnavailableError:
        # The first call may have arrived, and the old name may now be another matrix's.
        request.matrix.id = found.id
        connection.call_patiently("PersistMatrix", request)


def delete_by_name(graph: Graph, name: str) -> None:
    graph.flush()  # Recorded operations may read it.
    _delete(graph.client, MatrixRef(name=name))


def delete(stored: StoredMatrix) -> None:
    """One that has lost its name may be another client's by now, so only the claim on it ends."""
    client = stored.graph.client
    stored.graph.flush()  # Recorded operations may read it.
    now = client.connection.call_patiently("GetMatrix", GetMatrixRequest(matrix=stored.ref()))
    if now.name == (stored.name or ""):
        _delete(client, stored.ref())
    else:
        stored.release()
        stored.graph.flush()


def _delete(client: Client, matrix: MatrixRef) -> None:
    request = DeleteMatrixRequest(matrix=matrix)
    try:
        client.connection.call("DeleteMatrix", request)
    except errors.UnavailableError:
        with contextlib.suppress(errors.NotFoundError):  # The first call may have arrived.
            client.connection.call_patiently("DeleteMatrix", request)
