"""Uploads, downloads, names and sessions, through the raw protocol."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from service import Client, eventually, integers, rect, ref, refused, tile, tiles_of
from tilewise.v1 import service_pb2

LAYOUTS = ["LAYOUT_GRID", "LAYOUT_TALL", "LAYOUT_WIDE", "LAYOUT_REPLICATED"]
A = integers(40, 50)


def missing(client, matrix):
    gaps = client.GetMissingTiles(matrix_id=matrix).missing
    return [(gap.row, gap.col, gap.rows, gap.cols) for gap in gaps]


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_tiles_in_any_order_over_many_streams(client, layout, dtype):
    a = integers(101, 67, dtype)
    both = zip(tiles_of(a, 23, 9, "C"), tiles_of(a, 23, 9, "F"), strict=True)
    generator = random.Random(1)
    tiles = [generator.choice(pair) for pair in both]
    generator.shuffle(tiles)
    matrix = client.create(a, layout)
    with ThreadPoolExecutor(3) as threads:
        answers = list(threads.map(lambda i: client.send(matrix, tiles[i::3]), range(3)))
    assert sum(answer.bytes for answer in answers) == a.nbytes
    client.CommitMatrix(matrix_id=matrix)
    for order in "CF":
        np.testing.assert_array_equal(client.download(matrix, order=order), a)
        window = client.download(matrix, (17, 30, 60, 21), order)
        np.testing.assert_array_equal(window, a[17:77, 30:51])


@pytest.mark.parametrize("shape", [(0, 0), (0, 4), (1, 1), (725, 725), (600_000, 1), (2, 300_000)])
def test_round_trip_with_default_channel_limits(client, shape):
    a = np.random.default_rng(0).standard_normal(shape)
    matrix = client.create(a)
    client.send(matrix, tiles_of(a, 300_000 // max(1, min(shape[1], 1000)), 1000))
    client.CommitMatrix(matrix_id=matrix)
    np.testing.assert_array_equal(client.download(matrix), a)


def test_an_upload_resumes_with_what_is_missing(client):
    matrix = client.create(A, "LAYOUT_GRID")
    client.send(matrix, [tile(A, 0, 0, 40, 20), tile(A, 0, 20, 10, 30), tile(A, 0, 0, 40, 20)])
    with refused("FAILED_PRECONDITION", "900 elements", "30×30 at (10, 20)"):
        client.CommitMatrix(matrix_id=matrix)
    with refused("FAILED_PRECONDITION", "commit"):
        client.download(matrix)
    client.send(matrix, [tile(A, *gap) for gap in missing(client, matrix)])
    assert client.CommitMatrix(matrix_id=matrix) == client.CommitMatrix(matrix_id=matrix)
    with refused("FAILED_PRECONDITION", "committed"):
        client.send(matrix, [tile(-A, 0, 0, 40, 20)])
    np.testing.assert_array_equal(client.download(matrix), A)


@pytest.mark.parametrize(
    ("changes", "code", "fragments"),
    [
        ({"rect": rect(35, 0, 10, 10)}, "OUT_OF_RANGE", ["10×10 at (35, 0)", "40×50"]),
        ({"rect": rect(-1, 0, 10, 10)}, "OUT_OF_RANGE", ["(-1, 0)"]),
        ({"rect": rect(2**63 - 1, 0, 2**63 - 1, 10)}, "OUT_OF_RANGE", ["40×50"]),
        ({"rect": rect(5, 5, 10, 10)}, "INVALID_ARGUMENT", ["10×10 at (5, 5)", "8×8 at (0, 0)"]),
        ({"data": b"short"}, "INVALID_ARGUMENT", ["800 bytes", "has 5"]),
        ({"crc32c": 7}, "DATA_LOSS", ["checksum", "00000007"]),
        ({"order": 9}, "INVALID_ARGUMENT", ["order"]),
    ],
)
def test_a_bad_tile_is_refused_and_not_counted(client, changes, code, fragments):
    matrix = client.create(A, "LAYOUT_GRID")
    client.send(matrix, [tile(A, 0, 0, 8, 8)])
    before = missing(client, matrix)
    good = tile(A, 20, 20, 10, 10)
    with refused(code, *fragments):
        client.send(matrix, [{"rect": good.rect, "data": good.data, **changes}])
    assert missing(client, matrix) == before


@pytest.mark.parametrize(
    ("spec", "fields", "code", "fragment"),
    [
        ({"type": 0}, {}, "INVALID_ARGUMENT", "type"),
        ({"rows": -1}, {}, "INVALID_ARGUMENT", "-1×2"),
        ({"rows": 2**40, "cols": 2**40}, {}, "INVALID_ARGUMENT", "overflows"),
        ({"rows": 2**20, "cols": 2**20}, {}, "RESOURCE_EXHAUSTED", f"needs {2**41} bytes"),
        ({}, {"name": "a\nb"}, "INVALID_ARGUMENT", "control character"),
        ({}, {"name": "é" * 129}, "INVALID_ARGUMENT", "258 bytes"),
        ({}, {"name": "a", "ttl": {"seconds": -1}}, "INVALID_ARGUMENT", "time to live"),
        ({}, {"vector": True}, "INVALID_ARGUMENT", "2×2"),
        ({}, {"session_id": 5}, "NOT_FOUND", "session 5"),
    ],
)
def test_a_bad_matrix_is_refused(client, spec, fields, code, fragment):
    with refused(code, fragment):
        client.CreateMatrix(spec={"type": 2, "rows": 2, "cols": 2, **spec}, **fields)
    assert client.is_empty()


def test_unknown_matrices_and_bad_windows(client):
    with refused("NOT_FOUND", "matrix 12"):
        client.send(12, [tile(A, 0, 0, 1, 1)])
    with refused("INVALID_ARGUMENT", "matrix_id"):
        client.send(0, [tile(A, 0, 0, 1, 1)])
    with refused("NOT_FOUND", '"nope"'):
        client.download("nope")
    with refused("NOT_FOUND", "no matrix named"):
        client.download("é" * 100_000)
    with refused("OUT_OF_RANGE", "2×2 at (39, 0)", "40×50"):
        client.download(client.upload(A), (39, 0, 2, 2))


def test_names_pass_on_and_expire(client):
    session = client.OpenSession().id
    ownerless = client.upload(A, name="a")
    owned = client.upload(2 * A, name="a", session_id=session)
    client.PersistMatrix(matrix=ref(client.upload(3 * A)), name="a")
    np.testing.assert_array_equal(client.download("a"), 3 * A)
    np.testing.assert_array_equal(client.download(owned), 2 * A)
    with refused("NOT_FOUND"):
        client.download(ownerless)
    client.PersistMatrix(matrix=ref("a"), name="a", ttl={"nanos": 100_000_000})
    eventually(lambda: not client.ListMatrices().matrices)


def test_listing_goes_page_by_page(client):
    ids = [client.upload(A, name=f"m{i}" if i % 2 else "") for i in range(7)]
    for include_unnamed, expected in [(True, ids), (False, ids[1::2])]:
        listed, token = [], ""
        while token or not listed:
            page = client.ListMatrices(
                page_size=2, page_token=token, include_unnamed=include_unnamed
            )
            listed, token = [*listed, *(m.id for m in page.matrices)], page.next_page_token
        assert listed == expected


def test_a_session_frees_only_its_own_unnamed_matrices(client):
    mine, other = client.OpenSession().id, client.OpenSession().id
    dropped, held = client.upload(A, session_id=mine), client.upload(A, session_id=mine)
    named, foreign = client.upload(A, session_id=mine, name="a"), client.upload(A, session_id=other)

    def listed():
        return [matrix.id for matrix in client.ListMatrices(include_unnamed=True).matrices]

    client.RenewSession(session_id=mine, release=[dropped, named, foreign, 99])
    assert listed() == [held, named, foreign]
    client.CloseSession(session_id=mine)
    assert listed() == [named, foreign]
    with refused("NOT_FOUND", f"session {mine}"):
        client.RenewSession(session_id=mine)
    with refused("INVALID_ARGUMENT", "1 second to 1 day"):
        client.OpenSession(lease={"nanos": 1})


def test_a_vanished_client_leaks_nothing(gateway, client):
    big = integers(2000, 2000)
    source = client.upload(big)
    doomed = Client(gateway.address)
    download = doomed.DownloadTiles(matrix=ref(source))
    next(download)
    client.DeleteMatrix(matrix=ref(source))
    session = doomed.OpenSession(lease={"seconds": 3}).id
    matrix = doomed.create(A, session_id=session)
    vanished = threading.Event()

    def requests():
        yield service_pb2.UploadTilesRequest(matrix_id=matrix, tile=tile(A, 0, 0, 10, 50))
        vanished.wait()

    upload = doomed.stubs["UploadTiles"].future(requests())
    eventually(
        lambda: (
            client.RenewSession(session_id=session) and missing(client, matrix) == [(10, 0, 30, 50)]
        )
    )
    doomed.channel.close()
    vanished.set()
    eventually(upload.done)
    eventually(client.is_empty)
    eventually(lambda: all(rank.memory_used_bytes == 0 for rank in client.GetPool().ranks))


def test_stalled_downloads_hold_up_nobody_and_survive_a_delete(gateway, client):
    a = integers(2000, 2000)
    matrix = client.upload(a)
    slow = Client(gateway.address)
    streams = [slow.DownloadTiles(matrix=ref(matrix)) for _ in range(20)]
    firsts = [next(stream) for stream in streams]
    np.testing.assert_array_equal(client.download(matrix), a)
    client.DeleteMatrix(matrix=ref(matrix))
    for first, stream in zip(firsts[:2], streams, strict=False):
        assert sum(len(m.tile.data) for m in itertools.chain([first], stream)) == a.nbytes
    slow.channel.close()
