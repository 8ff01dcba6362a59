"""What a notebook shows of a handle and of a session. Neither raises an error of the pool."""

import time
from collections.abc import Iterable, Sequence
from html import escape

import numpy as np
from tqdm import tqdm

from tilewise import errors
from tilewise._graph.node import Node
from tilewise._matrix import printing
from tilewise._matrix.subscripts import Subscripts
from tilewise._transport.client import Client
from tilewise._transport.elements import DTYPES, Array
from tilewise.v1.pool_pb2 import Pool, PoolState
from tilewise.v1.service_pb2 import GetPoolRequest, ListMatricesRequest

_EDGE = 4
# A matrix of up to this size is a result that the user is asking for, so it is waited for.
_MAX_AWAITED_ELEMENTS = 1000
_PATIENCE_SECONDS = 0.25
_POLL_SECONDS = 0.02
_CALL_SECONDS = 2.0
_MAX_LISTED = 20


def matrix_views(matrix: Subscripts) -> dict[str, str]:
    """The text and the HTML, by their MIME types."""
    if not matrix.shape:
        text = printing.description(matrix)
        return {"text/plain": text, "text/html": f"<pre>{escape(text)}</pre>"}
    try:
        corners = printing.Corners(matrix, _EDGE)
        if matrix.size <= _MAX_AWAITED_ELEMENTS or _computed_soon(corners.nodes):
            values = _values(corners.download(), matrix.shape)
            html = f"<div>{_line(printing.heading(matrix))}{values}</div>"
            return {"text/plain": printing.description(matrix), "text/html": html}
        note = "(still being computed; .wait() waits for it)"
    except errors.Error as error:
        note = printing.failure(error)
    heading = printing.heading(matrix)
    html = f"<div>{_line(heading)}{_line(note)}</div>"
    return {"text/plain": f"{heading}\n{note}", "text/html": html}


def _computed_soon(nodes: Sequence[Node]) -> bool:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for stored in {node.stored for node in nodes}:
        while not stored.result.ready and stored.graph.client.jobs.is_pending(stored.id):
            if time.monotonic() > deadline:
                return False
            time.sleep(_POLL_SECONDS)
    return True


def _values(corners: Array, shape: tuple[int, ...]) -> str:
    """A vector is shown as a row."""

    def places(size: int) -> list[int | None]:
        if size <= 2 * _EDGE + 1:
            return list(range(size))
        return [*range(_EDGE), None, *range(size - _EDGE, size)]

    def cell(value: Array) -> str:
        return np.array2string(np.asarray(value))

    columns = places(shape[-1])
    head = ["", *("…" if col is None else col for col in columns)]
    rows = []
    for row, line in zip(places((1, *shape)[-2]), np.atleast_2d(corners), strict=True):
        label = "" if len(shape) == 1 else "⋮" if row is None else row
        pairs = zip(columns, line, strict=True)
        rows.append([label, *("…" if None in (row, col) else cell(value) for col, value in pairs)])
    return _table(rows, head)


def session_html(heading: str, client: Client) -> str:
    """The pool, and the first of its named matrices."""
    call = client.connection.call
    try:
        pool = call("GetPool", GetPoolRequest(), _CALL_SECONDS)
        named = call("ListMatrices", ListMatricesRequest(page_size=_MAX_LISTED), _CALL_SECONDS)
    except errors.Error as error:
        return f"<div>{_line(heading)}{_line(printing.failure(error))}</div>"
    parts = [_line(heading), _table(_facts(pool)), *map(_line, pool.warnings)]
    rows = []
    for matrix in named.matrices:
        spec = matrix.spec
        shape = (spec.rows * spec.cols,) if matrix.vector else (spec.rows, spec.cols)
        rows.append((matrix.name, shape, DTYPES[spec.type]))
    if rows:
        parts.append(_table(rows, ("Name", "Shape", "Type")))
    if named.next_page_token:
        parts.append(_line("(and more; .matrices() has them all)"))
    return f"<div>{''.join(parts)}</div>"


def _facts(pool: Pool) -> list[tuple[str, object]]:
    devices = ", ".join(sorted({rank.device_name or rank.device for rank in pool.ranks}))
    used = tqdm.format_sizeof(sum(rank.memory_used_bytes for rank in pool.ranks), "B")
    limit = tqdm.format_sizeof(sum(rank.memory_limit_bytes for rank in pool.ranks), "B")
    return [
        ("State", PoolState.Name(pool.state).removeprefix("POOL_STATE_").lower()),
        ("Ranks", f"{len(pool.ranks)}, on a {pool.grid_rows}×{pool.grid_cols} grid"),
        ("Devices", devices),
        ("Memory", f"{used} of {limit}"),
        ("Jobs queued or running", pool.active_jobs),
    ]


def _text(value: object) -> str:
    """In `code`, where a notebook does not typeset what stands between dollar signs."""
    return f"<code>{escape(str(value))}</code>"


def _line(text: str) -> str:
    return f"<p>{_text(text)}</p>"


def _table(rows: Iterable[Sequence[object]], head: Sequence[object] = ()) -> str:
    """The first cell of each row is its heading."""
    header = "".join(f"<th>{_text(cell)}</th>" for cell in head)
    body = "".join(
        f"<tr><th>{_text(first)}</th>{''.join(f'<td>{_text(cell)}</td>' for cell in rest)}</tr>"
        for first, *rest in rows
    )
    return f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
