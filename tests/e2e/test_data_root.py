"""The ranks read and write .npy files themselves, and never outside the data root."""

import os

import grpc
import numpy as np
import pytest

from service import TYPES, Gateway, eventually, integers, operand, output_of, rect, refused
from tilewise.v1 import job_pb2, operand_pb2

LAYOUTS = ["LAYOUT_GRID", "LAYOUT_TALL", "LAYOUT_WIDE", "LAYOUT_REPLICATED"]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """The data root. Beside it lies secret.npy, which must stay out of reach."""
    outside = tmp_path_factory.mktemp("outside")
    np.save(outside / "secret.npy", [[42.0]])
    (outside / "root").mkdir()
    return outside / "root"


@pytest.fixture(scope="module")
def file_gateway(root):
    flags = ["--grid=2x2", "--block-size=16", "--threads=1", "--memory-limit=256MiB"]
    device = os.environ.get("TILEWISE_TEST_DEVICE", "cpu")
    with Gateway(*flags, f"--device={device}", f"--data-root={root}") as gateway:
        yield gateway


@pytest.fixture
def files(file_gateway, root):
    """A client of a pool with a data root. No test may cost the pool or leave a partial file."""
    client = file_gateway.client
    yield client
    for matrix in client.ListMatrices(include_unnamed=True).matrices:
        client.DeleteMatrix(matrix={"id": matrix.id})
    eventually(client.is_empty)
    assert client.GetPool().epoch == 1, file_gateway.log()
    assert not list(root.glob(".tilewise-*"))


def finish(client, step):
    plan = client.Plan(steps=[step]).steps[0]
    job = client.wait(client.submit(step))
    assert not job.HasField("error"), job.error.message
    assert job.steps[0].report.peak_workspace_bytes <= plan.workspace_bytes_per_rank
    return job


def failure(client, step):
    """The message, whether the step is refused at once or fails on the ranks."""
    try:
        job = client.wait(client.submit(step))
    except grpc.RpcError as error:
        return error.details()
    assert job.HasField("error")
    return job.error.message


def load(client, pattern, layout=None):
    step = job_pb2.Step(load_npy=client.InspectFiles(pattern=pattern), outputs=[{"layout": layout}])
    return output_of(finish(client, step))


def load_step(path, rows=1, cols=1):
    shards = [{"path": path, "rows": rows}]
    return job_pb2.Step(load_npy={"shards": shards, "cols": cols, "type": TYPES[np.dtype(float)]})


def save_step(a, path, **fields):
    a = a if isinstance(a, operand_pb2.Operand) else operand(a)
    return job_pb2.Step(save_npy={"a": a, "path": path, **fields})


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_round_trip(files, root, dtype, order, layout):
    for shape in [(0, 4), (3, 0), (1, 1), (2, 67), (67, 2), (53, 47)]:
        array = np.asarray(integers(*shape, dtype), order=order)
        np.save(root / "in.npy", array)
        matrix = load(files, "in.npy", layout)
        np.testing.assert_array_equal(files.download(matrix), array, strict=True)
        finish(files, save_step(matrix, "out.npy"))
        np.testing.assert_array_equal(np.load(root / "out.npy"), array, strict=True)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1500, 1501), (2, 2_200_001)])
def test_many_panels(files, root, shape, order):
    array = np.arange(np.prod(shape), dtype=float).reshape(shape, order=order)
    np.save(root / "in.npy", array)
    matrix = load(files, "in.npy", "LAYOUT_GRID")
    assert np.array_equal(files.download(matrix), array)
    finish(files, save_step(matrix, "out.npy"))
    assert np.array_equal(np.load(root / "out.npy"), array)


def test_shards_of_any_kind_stack_in_natural_order(files, root):
    shards = {
        2: integers(21, 40, ">i2", 1),
        9: np.empty((0, 40), "f2"),
        10: np.asfortranarray(integers(5, 40, ">c8", 2)),
        11: integers(30, 40, bool, 3),
    }
    for number, shard in shards.items():
        (root / f"part-{number}").mkdir()
        np.save(root / f"part-{number}/x.npy", shard)
    (root / "part-3").touch()
    expected = np.vstack(list(shards.values())).astype(complex)
    for pattern in ("part-*/x.npy", "part-*/*.npy"):
        loaded = files.download(load(files, pattern, "LAYOUT_GRID"))
        np.testing.assert_array_equal(loaded, expected, strict=True)


@pytest.mark.parametrize("op", ["OP_NONE", "OP_TRANSPOSE", "OP_ADJOINT"])
def test_saves_a_window_after_its_op(files, root, op):
    array = integers(60, 50, "complex128")
    a = operand_pb2.Operand(id=files.upload(array, "LAYOUT_GRID"), window=rect(7, 3, 41, 37), op=op)
    finish(files, save_step(a, "out.npy"))
    window = array[7:48, 3:40]
    expected = {"OP_NONE": window, "OP_TRANSPOSE": window.T, "OP_ADJOINT": window.conj().T}[op]
    np.testing.assert_array_equal(np.load(root / "out.npy"), expected, strict=True)


def test_vectors(files, root):
    finish(files, save_step(np.array([[1.0, 2, 3]]), "v.npy", vector=True))
    assert np.load(root / "v.npy").tolist() == [1, 2, 3]
    assert files.InspectFiles(pattern="v.npy").vector
    assert "single row or column" in failure(files, save_step(np.eye(2), "v.npy", vector=True))


def test_no_path_or_link_leads_outside(files, root):
    secret = root.parent / "secret.npy"
    (root / "absolute.npy").symlink_to(secret)
    (root / "relative.npy").symlink_to("../secret.npy")
    (root / "up").symlink_to("..")
    for path in [str(secret), "../secret.npy", "absolute.npy", "relative.npy", "up/secret.npy"]:
        with refused("PERMISSION_DENIED", "outside the data root"):
            files.InspectFiles(pattern=path)
        assert "outside the data root" in failure(files, load_step(path))
        message = failure(files, save_step(np.eye(2), path))
        assert "outside the data root" in message or "is a link" in message
    for pattern in ["../*.npy", "up/s*", "u?/secret.npy"]:
        with refused("PERMISSION_DENIED", "outside the data root"):
            files.InspectFiles(pattern=pattern)
    assert np.load(secret).tolist() == [[42]]
    assert sorted(os.listdir(root.parent)) == ["root", "secret.npy"]


def test_links_within_the_root_are_followed(files, root):
    np.save(root / "target.npy", [[7.0]])
    (root / "folder").mkdir()
    (root / "folder/link.npy").symlink_to("../target.npy")
    assert files.download(load(files, "folder/link.npy")).tolist() == [[7]]


def test_a_pipe_hangs_nothing(files, root):
    os.mkfifo(root / "pipe.npy")
    with refused("INVALID_ARGUMENT", "not a regular file"):
        files.InspectFiles(pattern="pipe.npy")
    assert "not a regular file" in failure(files, load_step("pipe.npy"))
    assert "not a regular file" in failure(files, save_step(np.eye(2), "pipe.npy"))


def test_a_bad_file_fails_the_job_alone(files, root):
    np.save(root / "a.npy", np.ones((40, 40)))
    assert "holds 40×40 float64 but the step expects 41×40" in failure(
        files, load_step("a.npy", 41, 40)
    )
    os.truncate(root / "a.npy", 1000)
    assert "a.npy: is truncated" in failure(files, load_step("a.npy", 40, 40))
    np.save(root / "a.npy", [[1j]])
    assert "holds 1×1 complex128" in failure(files, load_step("a.npy"))
    assert "No such file" in failure(files, load_step("missing.npy"))
    assert "No such file" in failure(files, save_step(np.eye(2), "missing/a.npy"))
    assert "must end in .npy" in failure(files, save_step(np.eye(2), "notes.txt"))
    assert "is not a path" in failure(files, save_step(np.eye(2), "notes.txt\0.npy"))
    with refused("NOT_FOUND", "no file matches"):
        files.InspectFiles(pattern="missing-*.npy")


def test_off_by_default(client):
    with refused("FAILED_PRECONDITION", "--data-root"):
        client.InspectFiles(pattern="a.npy")
    assert "--data-root" in failure(client, load_step("a.npy"))
    assert "--data-root" in failure(client, save_step(np.eye(2), "a.npy"))
