"""Arrays of every layout go up and come back, over connections that may break."""

import contextlib
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from faulty_proxy import FaultyProxy

import tilewise as tw
from tilewise._transport import connection, routes

MIB = 1 << 20
ARRANGEMENTS = {
    "c": lambda x: x,
    "fortran": np.asfortranarray,
    "transposed": lambda x: x.T,
    "strided": lambda x: x[::2, 1::3],
    "reversed": lambda x: x[::-1, ::-1].T,
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "unaligned": lambda x: np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    "column": lambda x: x[:, 3],
    "long vector": lambda x: x.ravel(),
    "long row": lambda x: x.reshape(1, -1),
}


@pytest.fixture
def proxy(bulk):
    with contextlib.closing(FaultyProxy(bulk.address)) as proxy:
        yield proxy


@pytest.fixture(params=["shared memory", "sockets", "grpcio"])
def routed(request, proxy, monkeypatch):
    """A session whose tiles all take one route, or fail."""
    monkeypatch.setattr(routes, "MIN_SHARED_BYTES", 0)
    monkeypatch.setattr(routes, "MIN_SOCKET_BYTES", 0 if request.param == "sockets" else np.inf)
    if request.param != "shared memory":
        request.getfixturevalue("as_if_remote")
    if request.param != "grpcio":
        monkeypatch.delattr(routes, "_GrpcioRoute")
    with tw.connect(proxy.address) as session:
        yield session


@pytest.mark.parametrize("arrangement", ARRANGEMENTS)
def test_every_arrangement(bulk, random, dtype, arrangement):
    A = ARRANGEMENTS[arrangement](random((601, 1103), dtype))
    np.testing.assert_array_equal(bulk.upload(A).numpy(), A.astype(dtype), strict=True)


@pytest.mark.parametrize("order", "CF")
def test_every_route(routed, random, order):
    A = np.asarray(random((1101, 903), np.complex64), order=order)
    a = routed.upload(A)
    np.testing.assert_array_equal(a.numpy(np.empty_like(A)), A)
    np.testing.assert_array_equal(a.H[300:, 5:-7].numpy(), A.conj().T[300:, 5:-7])
    np.testing.assert_array_equal(routed.upload(A[:3, :2]).numpy(), A[:3, :2])


def test_tiles_pass_by_the_connection_on_one_host(proxy, random):
    A = random((1000, 1000))
    with tw.connect(proxy.address) as session:
        before = session.status()
        np.testing.assert_array_equal(session.upload(A).numpy(), A)
        assert session.status().bytes_uploaded - before.bytes_uploaded == A.nbytes
        assert session.status().bytes_downloaded - before.bytes_downloaded == A.nbytes
    assert proxy.forwarded < A.nbytes / 100


@pytest.mark.usefixtures("as_if_remote")
def test_a_socket_of_its_own_carries_one_call_after_another(proxy, random, monkeypatch):
    monkeypatch.setattr("tilewise._transport.download._MAX_PIECE_TILES", 1)
    monkeypatch.delattr(routes, "_GrpcioRoute")
    A = random((2100, 2100))
    with tw.connect(proxy.address) as session:
        np.testing.assert_array_equal(session.upload(A).numpy(), A)


@pytest.mark.parametrize("layout", ["grid", "tall", "wide", "replicated"])
def test_just_over_four_mebibytes(s, random, layout):
    A = random((725, 725))
    a = s.upload(A, layout=layout)
    np.testing.assert_array_equal(a.numpy(), A)
    np.testing.assert_array_equal(a.T[3:].numpy(), A.T[3:])


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0), (0, 0), ()])
def test_empty_arrays_and_numbers(s, shape):
    np.testing.assert_array_equal(s.upload(np.ones(shape)).numpy(), np.ones(shape), strict=True)


@pytest.mark.parametrize("source", ["bool", "int8", ">i4", "uint64"])
def test_integers_become_float64(s, source):
    A = np.arange(12).reshape(3, 4).astype(source)
    np.testing.assert_array_equal(s.upload(A).numpy(), A.astype(np.float64), strict=True)


def test_every_bit_survives(s):
    bits = np.uint64([0x7FF8_0000_0000_1234, 0xFFF0 << 48, 1 << 63, 1])
    np.testing.assert_array_equal(s.upload(bits.view(float)).numpy().view(np.uint64), bits)


def test_a_memory_map_is_converted_without_a_whole_copy(bulk, tmp_path):
    A = np.memmap(tmp_path / "a", ">i2", "w+", shape=(4000, 5000), order="F")
    A[:] = np.arange(5000)
    tracemalloc.start()
    a = bulk.upload(A[::-1])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < a.nbytes / 2
    np.testing.assert_array_equal(a[-3:].numpy(), A[:3])


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (np.array([1, None]), TypeError, "object"),
        (np.array(["1"]), TypeError, "U1"),
        (np.zeros(2, "M8[s]"), TypeError, "datetime"),
        (np.ma.array([1.0], mask=True), TypeError, "masked"),
        (scipy.sparse.eye_array(2), TypeError, "toarray"),
        (np.ones((2, 3, 4)), ValueError, r"\(2, 3, 4\) is 3-D"),
        ([[1, 2], [3]], ValueError, "not a matrix"),
        (np.broadcast_to(1.0, (10**6, 10**6)), MemoryError, "1000000"),
    ],
)
def test_what_is_not_a_matrix_is_refused(s, value, error, message):
    with pytest.raises(error, match=message) as raised:
        s.upload(value)
    assert isinstance(raised.value, tw.Error)


@pytest.mark.parametrize("source", ["array", "file"])
@pytest.mark.usefixtures("as_if_remote")
def test_an_interrupted_upload_resumes(bulk, proxy, random, tmp_path, source):
    A = random((3000, 4000))
    np.save(tmp_path / "a.npy", A)
    # A fresh start would never finish, because no connection lasts for the whole matrix.
    proxy.budget = 40 * MIB
    with tw.connect(proxy.address) as session:
        session.upload(A, "a") if source == "array" else session.load(tmp_path / "a.npy", "a")
    assert proxy.faults >= 2
    np.testing.assert_array_equal(bulk.matrix("a").numpy(), A)


@pytest.mark.usefixtures("as_if_remote")
def test_an_interrupted_download_resumes(bulk, proxy, random):
    A = random((3000, 4000))
    bulk.upload(A, "a")
    proxy.budget = 30 * MIB
    with tw.connect(proxy.address) as session:
        np.testing.assert_array_equal(session.matrix("a")[7:, 5:].numpy(), A[7:, 5:])
    assert proxy.faults >= 2


@pytest.mark.usefixtures("as_if_remote")
def test_an_upload_that_cannot_resume_leaves_nothing(bulk, proxy, eventually, monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE_SECONDS", 0.2)
    monkeypatch.setattr(
        "tilewise._transport.lease.this_process", lambda: None
    )  # As from another host.
    bulk.upload([1], "a")
    proxy.budget, proxy.fault = 8 * MIB, proxy.close
    with (
        tw.connect(proxy.address, lease=3) as session,
        pytest.raises(tw.UnavailableError, match=proxy.address),
    ):
        session.upload(np.ones((2000, 2000)), "a")
    eventually(lambda: bulk.status().matrices == 1)
    assert float(bulk.matrix("a")) == 1
