"""`UploadFiles`, as a client with nothing but the generated messages calls it."""

import contextlib
import gzip
import os
import queue
import resource

import pytest

from service import TIMEOUT, Gateway, eventually, refused

TABLE = b"1,2\n3,4\n"


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


@pytest.fixture(scope="module")
def gateway(scratch):
    flags = ["--ranks=1", "--threads=1", "--memory-limit=256MiB"]
    with Gateway(*flags, env={**os.environ, "TMPDIR": str(scratch)}) as started:
        yield started


def start(client, parts):
    requests = (client.request("UploadFiles", **part) for part in parts)
    return client.stubs["UploadFiles"].future(requests, TIMEOUT)


def parts_of(files, **options):
    yield {"options": {"file_count": len(files), **options}}
    for name, data in files.items():
        yield {"file": {"name": name, "size": len(data)}}
        yield {"data": data[:3]}
        yield {"data": data[3:]}


def spools(gateway, scratch):
    """The gateway's open files in TMPDIR that have no name."""
    folder, links = f"/proc/{gateway.process.pid}/fd", []
    for descriptor in os.listdir(folder):
        with contextlib.suppress(FileNotFoundError):
            links.append(os.readlink(f"{folder}/{descriptor}"))
    return [x for x in links if x.startswith(f"{scratch}/tilewise-") and x.endswith("(deleted)")]


def test_files_become_one_named_matrix(client):
    files = {"a.csv": b"a,b\n1,2\n", "b.csv.gz": gzip.compress(b"b,a\n4,3\n")}
    response = start(client, parts_of(files, name="x")).result()
    assert response.matrix.name == "x"
    assert client.download(response.matrix.id).tolist() == [[1, 2], [3, 4]]
    assert response.notes[0] == "a.csv: skipped 1 row above the numbers"


def test_a_name_is_only_a_label(client, tmp_path):
    (tmp_path / "a.csv").write_text("7\n")
    response = start(client, parts_of({str(tmp_path / "a.csv"): TABLE})).result()
    assert client.download(response.matrix.id).tolist() == [[1, 2], [3, 4]]
    assert (tmp_path / "a.csv").read_text() == "7\n"


OPTIONS = {"options": {"file_count": 1, "name": "x"}}
HEADER = {"file": {"name": "a.csv", "size": 8}}
BAD_STREAMS = {
    "nothing": ([], "must have the options"),
    "no options": ([HEADER], "must have the options"),
    "options twice": ([OPTIONS, OPTIONS], "a file or data"),
    "no count": ([{"options": {"name": "x"}}], "from 1 to 100000 files"),
    "no header": ([OPTIONS, {"data": TABLE}], "before any file"),
    "no name": ([OPTIONS, {"file": {"size": 8}}], "name has 0 bytes"),
    "negative size": ([OPTIONS, {"file": {"name": "a", "size": -1}}], "its size is -1"),
    "cut after a row": ([OPTIONS, HEADER, {"data": TABLE[:4]}], "only 4 of its 8 bytes"),
    "too long": ([OPTIONS, HEADER, {"data": TABLE * 2}], "more bytes came"),
    "too few files": (
        [{"options": {"file_count": 2, "name": "x"}}, HEADER, {"data": TABLE}],
        "after 1 of 2 files",
    ),
    "too many files": ([OPTIONS, HEADER, {"data": TABLE}, HEADER], "more files came"),
    "names for text": (
        [OPTIONS, {"file": {**HEADER["file"], "columns": ["a", "b"]}}, {"data": TABLE}],
        "only a .npy file",
    ),
    "bad last number": ([OPTIONS, HEADER, {"data": b"1,2\n3,x\n"}], "a.csv: line 2, column 2"),
}


@pytest.mark.parametrize("case", BAD_STREAMS)
def test_a_bad_stream_changes_nothing(gateway, client, scratch, case):
    parts, cause = BAD_STREAMS[case]
    old = start(client, parts_of({"old.csv": TABLE}, name="x")).result().matrix.id
    with refused("INVALID_ARGUMENT", cause):
        start(client, parts).result()
    assert [(m.id, m.name) for m in client.ListMatrices(include_unnamed=True).matrices] == [
        (old, "x")
    ]
    assert spools(gateway, scratch) == []


def test_too_much_is_refused_before_it_is_sent(client):
    with refused("RESOURCE_EXHAUSTED", "a.csv", "limit of 274877906944 bytes"):
        start(client, [OPTIONS, {"file": {"name": "a.csv", "size": 2**63 - 1}}]).result()


def test_the_spool_goes_with_a_cancelled_call(gateway, client, scratch):
    parts = queue.SimpleQueue()
    for part in OPTIONS, HEADER, {"data": TABLE[:4]}:
        parts.put(part)
    call = start(client, iter(parts.get, None))
    eventually(lambda: spools(gateway, scratch))
    call.cancel()
    parts.put(None)
    eventually(lambda: not spools(gateway, scratch))
    assert not client.ListMatrices(include_unnamed=True).matrices


def test_reading_stops_when_the_call_ends(gateway, client, scratch):
    # 100 GB of entries, which would take far longer than the test may.
    start_of_file = b"%%MatrixMarket matrix coordinate pattern general\n1 1 25000000000\n"
    pieces = [gzip.compress(start_of_file), *[gzip.compress(b"1 1\n" * 250_000) * 1000] * 100]
    header = {"file": {"name": "a.mtx.gz", "size": sum(map(len, pieces))}}
    call = start(client, [OPTIONS, header, *({"data": piece} for piece in pieces)])
    eventually(lambda: client.ListMatrices(include_unnamed=True).matrices)
    call.cancel()
    eventually(lambda: not spools(gateway, scratch))
    assert not client.ListMatrices(include_unnamed=True).matrices


def test_shards_need_no_descriptor_each(gateway, client):
    pid = gateway.process.pid
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    few = max(map(int, os.listdir(f"/proc/{pid}/fd"))) + 20
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (few, limits[1]))
    try:
        files = {f"{i}.csv": b"%d.5\n" % i for i in range(100)}
        matrix = start(client, parts_of(files)).result().matrix
    finally:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)
    assert client.download(matrix.id)[:, 0].tolist() == [i + 0.5 for i in range(100)]


@pytest.fixture
def removed_scratch(scratch):
    moved = scratch.rename(scratch.with_name("moved"))
    yield scratch
    scratch.unlink(missing_ok=True)
    moved.rename(scratch)


def test_files_load_after_tmpdir_has_been_cleaned_away(client, removed_scratch):
    matrix = start(client, parts_of({"a.csv": TABLE, "b.csv": TABLE})).result().matrix
    assert client.download(matrix.id).tolist() == [[1, 2], [3, 4]] * 2


def test_an_error_shows_no_path_of_the_service(client, removed_scratch):
    removed_scratch.touch()
    call = start(client, parts_of({"a.csv": TABLE}))
    with refused("FAILED_PRECONDITION", "scratch space", "Not a directory"):
        call.result()
    assert "/" not in call.details()
