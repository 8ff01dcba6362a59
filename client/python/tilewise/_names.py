"""Finds, names and deletes matrices and histories."""

import contextlib

from tilewise import errors
from tilewise._client import Client
from tilewise._resident import Resident
from tilewise._shield import shielded
from tilewise.v1.matrix_pb2 import MatrixRef
from tilewise.v1.service_pb2 import (
    DeleteMatrixRequest,
    GetMatrixRequest,
    ListMatricesRequest,
    PersistMatrixRequest,
)


def find(client: Client, name: str) -> Resident:
    """What has the name now. It stays when another takes the name."""
    request = GetMatrixRequest(matrix=MatrixRef(name=name), session_id=client.lease.session_id)
    # In one piece, so that the hold has an owner to end it even after Ctrl-C.
    return shielded(
        lambda: Resident(client, client.connection.call_patiently("GetMatrix", request))
    )


def find_all(client: Client) -> dict[str, Resident]:
    request = ListMatricesRequest(session_id=client.lease.session_id)

    def read_page() -> dict[str, Resident]:
        page = client.connection.call_patiently("ListMatrices", request)
        request.page_token = page.next_page_token
        return {found.name: Resident(client, found) for found in page.matrices}

    named = shielded(read_page)
    while request.page_token:
        named |= shielded(read_page)
    return named


def persist(resident: Resident, request: PersistMatrixRequest) -> Resident:
    """What got the name: `resident`, or a copy if that has another name."""
    client = resident.client
    request.matrix.id = resident.id
    request.session_id = client.lease.session_id

    def give_name() -> Resident:
        named = client.connection.call_patiently("PersistMatrix", request)
        if named.id != resident.id:
            return Resident(client, named, ndim=len(resident.whole.axes))
        resident.name = request.name
        return resident

    return shielded(give_name)


def delete_by_name(client: Client, name: str) -> None:
    _delete(client, MatrixRef(name=name))


def delete(resident: Resident) -> None:
    """One that has lost its name may be another client's by now, so only the claim on it ends."""
    client = resident.client
    now = client.connection.call_patiently("GetMatrix", GetMatrixRequest(matrix=resident.ref()))
    if now.name == (resident.name or ""):
        _delete(client, resident.ref())
    else:
        resident.release()
        client.lease.flush()


def _delete(client: Client, matrix: MatrixRef) -> None:
    request = DeleteMatrixRequest(matrix=matrix)
    try:
        client.connection.call("DeleteMatrix", request)
    except errors.UnavailableError:
        with contextlib.suppress(errors.NotFoundError):  # The first call may have arrived.
            client.connection.call_patiently("DeleteMatrix", request)
