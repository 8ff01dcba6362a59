"""Starts real gateways for tests, and speaks to them with nothing but the generated messages."""

import contextlib
import subprocess
import tempfile
import time
from pathlib import Path

import grpc
import numpy as np
import psutil
import pytest
from fastcrc.crc32 import iscsi as crc32c
from google.protobuf import message_factory

from tilewise.v1 import blas_pb2, job_pb2, matrix_pb2, operand_pb2, service_pb2

TIMEOUT = 120
LINK_SECRET = "a-secret-for-tests-only"
METHODS = dict(service_pb2.DESCRIPTOR.services_by_name["TilewiseService"].methods_by_name)
TYPES = {
    np.dtype("float32"): matrix_pb2.ELEMENT_TYPE_FLOAT32,
    np.dtype("float64"): matrix_pb2.ELEMENT_TYPE_FLOAT64,
    np.dtype("complex64"): matrix_pb2.ELEMENT_TYPE_COMPLEX64,
    np.dtype("complex128"): matrix_pb2.ELEMENT_TYPE_COMPLEX128,
}
DTYPES = {code: dtype for dtype, code in TYPES.items()}
ORDERS = {"C": matrix_pb2.ELEMENT_ORDER_ROW_MAJOR, "F": matrix_pb2.ELEMENT_ORDER_COLUMN_MAJOR}


def eventually(condition, timeout=TIMEOUT):
    """Waits until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextlib.contextmanager
def refused(code, *fragments):
    """Expects an error with this status code, whose message holds every fragment."""
    with pytest.raises(grpc.RpcError) as caught:
        yield
    assert caught.value.code().name == code, caught.value.details()
    for fragment in fragments:
        assert fragment in caught.value.details()


def _state_flags(flags, scratch):
    """A test's gateway keeps out of the real home, unless it is not `scratch`."""
    has_folder = any(str(flag).startswith("--state-dir") for flag in flags)
    return ["--scratch"] if scratch and not has_folder else []


def failure(*flags, program="tilewise-gateway", scratch=True, **options):
    """What a gateway prints when it refuses to start."""
    if not any(flag.startswith("--listen") for flag in flags):
        flags = (*flags, "--listen=127.0.0.1:0")
    command = [program, *flags, *_state_flags(flags, scratch)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, **options)
    assert done.returncode in (1, 2), done.stderr
    return done.stderr


def health(client, name):
    check = client.channel.unary_unary("/grpc.health.v1.Health/Check")
    answer = check(bytes([10, len(name)]) + name.encode(), TIMEOUT)
    return {b"\x08\x01": "SERVING", b"\x08\x02": "NOT_SERVING"}[answer]


class Gateway:
    """A gateway process on a free port, as a context manager. `flags` go to its command line."""

    def __init__(
        self,
        *flags,
        listen="127.0.0.1:0",
        program="tilewise-gateway",
        wrapper=(),
        scratch=True,
        address_file=None,
        **popen,
    ):
        self._folder = tempfile.TemporaryDirectory(prefix="tilewise-test.")
        address_file = address_file or Path(self._folder.name, "address")
        self._log = Path(self._folder.name, "log")
        command = [
            *wrapper,
            program,
            f"--listen={listen}",
            f"--address-file={address_file}",
            *flags,
            *_state_flags(flags, scratch),
        ]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(list(map(str, command)), stderr=log, **popen)
        self.client = None
        external = "--launcher=none" in flags  # It is not ready until the test starts its ranks.
        started = (lambda: "waiting for ranks" in self.log()) if external else address_file.exists
        try:
            eventually(lambda: started() or self.process.poll() is not None)
            assert self.process.poll() is None, self.log()
        except BaseException:
            self.close()
            raise
        self.address = listen if external else address_file.read_text().strip()
        self.client = Client(self.address)

    def log(self):
        return self._log.read_text()

    def processes(self):
        """The gateway, its launcher and its ranks."""
        gateway = psutil.Process(self.process.pid)
        return [gateway, *gateway.children(recursive=True)]

    def listeners(self):
        """The HOST:PORT of every TCP listener and unconnected UDP socket of those processes."""
        sockets = [each for process in self.processes() for each in process.net_connections()]
        return [f"{each.laddr.ip}:{each.laddr.port}" for each in sockets if not each.raddr]

    def ranks(self):
        return [psutil.Process(rank.pid) for rank in self.client.GetPool().ranks]

    def close(self):
        if self.client:
            self.client.channel.close()
        self.process.terminate()
        try:
            self.process.wait(TIMEOUT)
        finally:
            self.process.kill()
            self._folder.cleanup()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()


class _WithToken:
    def __init__(self, stub, token):
        self._stub, self._metadata = stub, [("authorization", f"Bearer {token}")]

    def __call__(self, request, timeout=None):
        return self._stub(request, timeout, self._metadata)

    def future(self, request, timeout=None):
        return self._stub.future(request, timeout, self._metadata)


class Client:
    """Every method of the service, taking its request's fields as keywords, and a few helpers."""

    def __init__(self, address, token=None):
        self.channel = grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)])
        self.stubs = {}
        for method in METHODS.values():
            request = message_factory.GetMessageClass(method.input_type)
            response = message_factory.GetMessageClass(method.output_type)
            kinds = ["unary", "stream"]
            kind = f"{kinds[method.client_streaming]}_{kinds[method.server_streaming]}"
            stub = getattr(self.channel, kind)(
                f"/{method.containing_service.full_name}/{method.name}",
                request.SerializeToString,
                response.FromString,
            )
            stub = self.stubs[method.name] = _WithToken(stub, token) if token else stub
            setattr(
                self,
                method.name,
                lambda stub=stub, request=request, **fields: stub(request(**fields), TIMEOUT),
            )

    def request(self, method, **fields):
        return message_factory.GetMessageClass(METHODS[method].input_type)(**fields)

    def call(self, method, request=None):
        """Makes any kind of call to its end, with one request."""
        request = self.request(method) if request is None else request
        streams = METHODS[method].client_streaming
        response = self.stubs[method](iter([request]) if streams else request, TIMEOUT)
        return list(response) if METHODS[method].server_streaming else response

    def create(self, array, layout=None, **fields):
        spec = {"type": TYPES[array.dtype], "rows": array.shape[0], "cols": array.shape[1]}
        return self.CreateMatrix(spec={**spec, "layout": layout}, **fields).id

    def send(self, matrix_id, tiles):
        requests = (service_pb2.UploadTilesRequest(matrix_id=matrix_id, tile=t) for t in tiles)
        return self.stubs["UploadTiles"](requests, TIMEOUT)

    def upload(self, array, layout=None, **fields):
        matrix_id = self.create(array, layout, **fields)
        self.send(matrix_id, tiles_of(array, 300, 300))
        return self.CommitMatrix(matrix_id=matrix_id).id

    def download(self, matrix, window=None, order="C"):
        fields = {"matrix": ref(matrix), "order": ORDERS[order]}
        if window:
            fields["window"] = rect(*window)
        messages = list(self.DownloadTiles(**fields))
        spec = messages[0].matrix.spec
        shape = window[2:] if window else (spec.rows, spec.cols)
        return assemble(spec.type, shape, [m.tile for m in messages if m.HasField("tile")])

    def submit(self, *steps, **fields):
        return self.Submit(steps=steps, **fields)

    def run(self, *steps, order="C", **fields):
        """The results by (step, output), and the finished job."""
        messages = list(self.Run(job={"steps": steps, **fields}, order=ORDERS[order]))
        parts = {}
        for part in (part for message in messages for part in message.tiles):
            parts.setdefault((part.step, part.output), []).append(part)
        results = {}
        for key, group in parts.items():
            spec, tiles = group[0].spec, [part.tile for part in group if part.HasField("tile")]
            results[key] = assemble(spec.type, (spec.rows, spec.cols), tiles)
        return results, messages[-1].job

    def wait(self, job):
        return self.WaitJob(job_id=job.id)

    def state(self, matrix):
        return matrix_pb2.MatrixState.Name(self.GetMatrix(matrix=ref(matrix)).state).split("_")[-1]

    def is_empty(self):
        pool = self.GetPool()
        return pool.matrices == pool.active_jobs == pool.reserved_bytes_per_rank == 0


def ref(matrix):
    return {"name": matrix} if isinstance(matrix, str) else {"id": matrix}


def rect(row, col, rows, cols):
    return matrix_pb2.Rect(row=row, col=col, rows=rows, cols=cols)


def tile(array, row, col, rows, cols, order="C"):
    data = array[row : row + rows, col : col + cols].tobytes(order)
    return matrix_pb2.Tile(
        rect=rect(row, col, rows, cols),
        order=ORDERS[order],
        data=data,
        crc32c=crc32c(data),
    )


def tiles_of(array, height, width, order="C"):
    m, n = array.shape
    for row in range(0, m, height):
        for col in range(0, n, width):
            yield tile(array, row, col, min(height, m - row), min(width, n - col), order)


def assemble(element_type, shape, tiles):
    """Also checks that the tiles pass their checksums and cover the shape exactly once."""
    array, covered = np.empty(shape, DTYPES[element_type]), np.zeros(shape, np.uint8)
    for part in tiles:
        assert part.crc32c == crc32c(part.data)
        r = part.rect
        where = np.s_[r.row : r.row + r.rows, r.col : r.col + r.cols]
        order = "F" if part.order == ORDERS["F"] else "C"
        array[where] = np.frombuffer(part.data, array.dtype).reshape(r.rows, r.cols, order=order)
        covered[where] += 1
    assert (covered == 1).all()
    return array


def operand(source):
    """An id, a name, an array, or a (step, output) pair."""
    if isinstance(source, np.ndarray):
        rows, cols = source.shape
        inline = {"type": TYPES[source.dtype], "rows": rows, "cols": cols, "data": source.tobytes()}
        return operand_pb2.Operand(inline_matrix=inline)
    if isinstance(source, tuple):
        return operand_pb2.Operand(step_output={"step": source[0], "output": source[1]})
    return operand_pb2.Operand(**ref(source))


def multiply(a, b, **output):
    return job_pb2.Step(multiply=blas_pb2.Multiply(a=operand(a), b=operand(b)), outputs=[output])


def copy(a, **output):
    return job_pb2.Step(copy=blas_pb2.Copy(a=operand(a)), outputs=[output])


def output_of(job, step=-1):
    return job.steps[step].outputs[0].id


def integers(rows, cols, dtype="float64", seed=0):
    """Small whole numbers, whose products are exact in any order of summation."""
    real, imag = np.random.default_rng(seed).integers(-4, 5, (2, rows, cols))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def endless_steps(identity):
    """A job that runs for minutes in short steps, given a resident identity of order 600 or so."""
    return [multiply(identity if i == 0 else (i - 1, 0), identity) for i in range(10_000)]
