"""What the SDK puts on the wire, and what it does with a service that misbehaves."""

import concurrent.futures
import contextlib
import io
import itertools
import signal
import sys
import threading

import grpc
import numpy as np
import pytest
from fastcrc.crc32 import iscsi as crc32c
from google.protobuf import message_factory
from google.protobuf.empty_pb2 import Empty

import tilewise as tw
from tilewise._transport import progress, routes
from tilewise._transport.tiles import TileEncoder
from tilewise.v1 import batch_pb2, matrix_pb2, service_pb2
from tilewise.v1.job_pb2 import Job, Step

METHODS = {
    method.name: method
    for module in (service_pb2, batch_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}


class ScriptedService(grpc.GenericRpcHandler):
    """Answers each method with the function in `answers`, and keeps the requests."""

    def __init__(self):
        self.requests = []
        self.shape = (2, 2)
        self.answers = {
            "OpenSession": lambda *_: service_pb2.Session(id=1, lease={"seconds": 60}),
            "RenewSession": lambda *_: service_pb2.Session(id=1),
            "CloseSession": lambda *_: Empty(),
            "GetMatrix": lambda *_: self.matrix(),
            "CreateMatrix": lambda *_: self.matrix(),
            "RunBatches": self.run_batches,
            "Batch": self.accept,
        }
        self.job_ids = itertools.count(5)

    def run_batches(self, requests, context):
        for request in requests:
            self.requests.append(("Batch", request, dict(context.invocation_metadata())))
            yield self.answers["Batch"](request, context)

    def accept(self, request, _):
        """It never has the elements to fetch."""
        ids = [9 for step in request.batch.steps if step.outputs[0].keep]
        job_id = next(self.job_ids) if request.batch.steps else 0
        return batch_pb2.RunBatchesResponse(
            job_id=job_id, output_ids=ids, output_layouts=[4] * len(ids)
        )

    def matrix(self):
        spec = {"type": "ELEMENT_TYPE_FLOAT64", "rows": self.shape[0], "cols": self.shape[1]}
        return matrix_pb2.Matrix(id=9, spec=spec, state="MATRIX_STATE_PENDING")

    def service(self, details):
        if (method := METHODS.get(details.method.rpartition("/")[2])) is None:
            return None

        def answer(request, context):
            self.requests.append((method.name, request, dict(details.invocation_metadata)))
            return self.answers[method.name](request, context)

        sides = (
            "stream" if on else "unary" for on in (method.client_streaming, method.server_streaming)
        )
        return getattr(grpc, "_".join([*sides, "rpc_method_handler"]))(
            answer,
            message_factory.GetMessageClass(method.input_type).FromString,
            lambda response: response.SerializeToString(),
        )

    def received(self, name):
        return [request for method, request, _ in self.requests if method == name]


@pytest.fixture
def service():
    return ScriptedService()


@pytest.fixture
def session(service):
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(16), [service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    with tw.connect(f"127.0.0.1:{port}", token="sesame") as session:
        yield session
    server.stop(None).wait()


@pytest.fixture(params=["grpcio", "sockets"])
def either_route(request, monkeypatch):
    if request.param == "sockets":
        monkeypatch.setattr(routes, "MIN_SOCKET_BYTES", 0)


def product(session):
    """Recorded, and not yet sent."""
    a = session.matrix("a")
    return a @ a


def tile(row, rows, *, cols=2, data=None, crc_error=0):
    data = np.arange(2.0 * row, 2 * (row + rows)).tobytes() if data is None else data
    return service_pb2.DownloadTilesResponse(
        tile={
            "rect": {"row": row, "rows": rows, "cols": cols},
            "data": data,
            "crc32c": crc32c(data) ^ crc_error,
        }
    )


def test_protobuf_reads_the_framed_tiles_and_they_never_change(random, dtype):
    encoder = TileEncoder(2**64 - 1, dtype)
    blocks = [random((5, 3), dtype) for _ in range(5)] + [random((3, 4), dtype).T]
    messages = [encoder.encode(2**48, 300, block) for block in blocks]
    for block, message in zip(blocks, messages, strict=True):
        request = service_pb2.UploadTilesRequest.FromString(message)
        rows, cols = block.shape
        assert request.matrix_id == 2**64 - 1
        assert request.tile.rect == matrix_pb2.Rect(row=2**48, col=300, rows=rows, cols=cols)
        assert request.tile.order == (1 if block.flags.c_contiguous else 2)
        assert request.tile.data == block.tobytes("A")
        assert request.tile.crc32c == crc32c(request.tile.data)


def test_each_job_is_settled_once_its_answer_has_arrived(service, session):
    for _ in range(2):
        assert product(session).layout == "replicated"
    session.close()
    batches = [request.batch for request in service.received("Batch") if request.batch.steps]
    requests = batches + service.received("CloseSession")
    assert [request.settled_jobs for request in requests] == [[], [5], [6]]


def test_a_close_survives_a_dropped_connection(service, session):
    def fail_once(_, context):
        if len(service.received("CloseSession")) == 1:
            context.abort(grpc.StatusCode.UNAVAILABLE, "dropped")
        return Empty()

    service.answers["CloseSession"] = fail_once
    session.close()
    assert len(service.received("CloseSession")) == 2


@pytest.mark.usefixtures("either_route")
def test_every_call_carries_the_token(service, session):
    service.answers["DownloadTiles"] = lambda *_: iter([tile(1, 1), tile(0, 1)])
    assert session.matrix("a").numpy().tolist() == [[0, 1], [2, 3]]
    assert {metadata["authorization"] for *_, metadata in service.requests} == {"Bearer sesame"}


@pytest.mark.parametrize(
    ("tiles", "message"),
    [
        ([tile(0, 2, crc_error=1)], "checksum"),
        ([tile(0, 2, data=b"short")], "5 bytes"),
        ([tile(0, 1, cols=1, data=bytes(8))], "ended without"),
        ([tile(0, 1), tile(0, 1)], "overlaps"),
        ([tile(1, 2)], "not asked for"),
    ],
)
@pytest.mark.usefixtures("either_route")
def test_a_damaged_download_is_an_error(service, session, tiles, message):
    service.answers["DownloadTiles"] = lambda *_: iter(tiles)
    with pytest.raises(tw.DataLossError, match=message):
        session.matrix("a").numpy()


@pytest.mark.usefixtures("either_route")
def test_a_refused_transfer_gives_the_services_error(service, session):
    def refuse(_, context):
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "no room")

    missing = service_pb2.GetMissingTilesResponse(missing=[{"rows": 2, "cols": 2}])
    service.answers |= {"UploadTiles": refuse, "DownloadTiles": refuse}
    service.answers["GetMissingTiles"] = lambda *_: missing
    for transfer in session.matrix("a").numpy, lambda: session.upload(np.eye(2)):
        with pytest.raises(tw.OutOfMemoryError, match="no room"):
            transfer()


def test_a_retried_batch_is_the_same_request(service, session):
    def fail_once(request, context):
        service.answers["Batch"] = service.accept
        context.abort(grpc.StatusCode.UNAVAILABLE, "gone for a moment")

    service.answers["Batch"] = fail_once
    assert product(session).layout == "replicated"
    first, second = (request.batch for request in service.received("Batch")[:2])
    assert first.request_id
    assert first == second


def test_a_later_failure_is_raised_on_every_use(service, session):
    service.answers["WaitJob"] = lambda *_: Job(done=True, error={"code": 15, "message": "lost"})
    lost = product(session)
    assert not service.received("WaitJob")
    for use in lost.wait, lost.T.numpy, lambda: lost.persist("p"):
        with pytest.raises(tw.DataLossError, match="lost"):
            use()


def test_a_failure_outlasts_the_record_of_its_job(service, session):
    service.answers["WaitJob"] = lambda _, context: context.abort(grpc.StatusCode.NOT_FOUND, "job")
    service.answers["DownloadTiles"] = lambda _, context: context.abort(
        grpc.StatusCode.DATA_LOSS, "lost"
    )
    with pytest.raises(tw.DataLossError, match="lost"):
        product(session).wait()


@pytest.mark.parametrize("method", ["WaitJob", "UploadTiles", "DownloadTiles"])
@pytest.mark.parametrize("size", [2, 2000])
@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_ends_the_call(service, session, eventually, method, size):
    first, ended = threading.Lock(), []

    def interrupt_and_hang(_, context):
        done = threading.Event()
        if context.add_callback(done.set):
            if first.acquire(blocking=False):
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            done.wait(0.2 if method == "WaitJob" else None)
        ended.append(method)
        context.abort(grpc.StatusCode.CANCELLED, "cancelled")

    service.shape = (size, size)
    service.answers[method] = interrupt_and_hang
    action = {
        "WaitJob": lambda: product(session).wait(),
        "UploadTiles": lambda: session.upload(np.ones(service.shape)),
        "DownloadTiles": lambda: session.matrix("a").numpy(),
    }[method]
    with pytest.raises(KeyboardInterrupt):
        action()
    eventually(lambda: len(ended) == len(service.received(method)))
    if method == "WaitJob":
        eventually(lambda: service.received("Batch")[-1].drop_unwanted)
    if method == "UploadTiles":
        assert service.received("RenewSession")[0].release == [9]


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_at_any_moment_leaves_the_session_usable(session):
    def look_up_until_interrupted(delay):
        timer = threading.Timer(delay, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
        with contextlib.suppress(KeyboardInterrupt):
            timer.start()
            while True:
                session.matrix("a")

    for delay in np.linspace(0.002, 0.006, 100):
        look_up_until_interrupted(delay)
    with concurrent.futures.ThreadPoolExecutor() as thread:
        assert thread.submit(session.matrix, "a").result().shape == (2, 2)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal(service, session, monkeypatch, terminal):
    stderr = io.StringIO()
    stderr.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stderr)
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    states = iter([Job(progress=0.25), Job(progress=0.5), Job(done=True, steps=[{"report": {}}])])
    service.answers["WaitJob"] = lambda *_: next(states)
    product(session).wait()
    assert "job 5:  25%" in stderr.getvalue() if terminal else not stderr.getvalue()


def test_a_message_type_tells_which_operation_a_step_is():
    fields = Step.DESCRIPTOR.oneofs_by_name["operation"].fields
    assert len({field.message_type for field in fields}) == len(fields)
