"""A service with a state directory: what survives the pool, the gateway and the disk."""

import contextlib
import sqlite3
import subprocess
import time

import grpc
import numpy as np
import pytest
from state_dir import SWAP, A, result, swaps

import tilewise as tw
from service import (
    Client,
    assemble,
    copy,
    endless_steps,
    eventually,
    integers,
    multiply,
    operand,
    output_of,
    refused,
    tile,
    tiles_of,
)
from tilewise._graph import transfer
from tilewise.v1 import job_pb2, pool_pb2

equal = np.testing.assert_array_equal


@pytest.mark.parametrize("fault", ["pool", "gateway"])
def test_what_was_acknowledged_survives(service, fault):
    client = service.start()
    assert client.GetPool().durable
    session = client.OpenSession().id
    a, swap = client.upload(A, name="a", ttl={"seconds": 900}), client.upload(SWAP)
    expiry = client.GetMatrix(matrix={"id": a}).expire_time
    empty = client.upload(A[:0], session_id=session)
    replayed = result(client, *swaps(a, swap, 3), session_id=session, request_id="first")
    named = result(client, multiply(a, swap, name="b"))
    scratch = client.upload(A, scratch=True, name="s")
    from_scratch = result(client, copy(scratch))
    kept = result(client, copy(scratch, name="kept"))
    client.DeleteMatrix(matrix={"id": swap})
    halfway = client.create(A)
    client.send(halfway, [tile(A, 0, 0, 100, 300)])
    assert service.files() == {a, swap, empty, named, kept, halfway}

    if fault == "pool":
        service.lose_pool()
    else:
        client = service.start(ranks=3)

    equal(client.download("a"), A)
    equal(client.download(empty), A[:0])
    equal(client.download(replayed), A[::-1])
    equal(client.download("b"), A[:, ::-1])
    equal(client.download("kept"), A)
    assert client.GetMatrix(matrix={"id": a}).expire_time == expiry
    assert [client.GetMatrix(matrix={"id": m}).generation for m in (named, replayed)] == [0, 1]
    with refused("ABORTED", "generation 1, not 0"):
        list(client.DownloadTiles(matrix={"id": replayed}, generation=0))
    for lost in (scratch, from_scratch):
        with refused("DATA_LOSS", "was lost"):
            client.download(lost)
    with refused("NOT_FOUND"):
        client.download(swap)
    assert output_of(client.submit(*swaps(a, swap, 3), request_id="first")) == replayed
    (gap,) = client.GetMissingTiles(matrix_id=halfway).missing
    client.send(halfway, [tile(A, gap.row, gap.col, gap.rows, gap.cols)])
    equal(client.download(client.CommitMatrix(matrix_id=halfway).id), A)

    client.CloseSession(session_id=session)
    eventually(lambda: service.files() == {a, named, kept, halfway})


@pytest.mark.parametrize("fault", ["pool", "gateway", "drain"])
def test_the_queue_goes_on(service, fault):
    client = service.start()
    a, swap = client.upload(A), client.upload(SWAP)
    long = client.submit(*swaps(a, swap, 301))
    dependant = client.submit(multiply(output_of(long), swap, name="turned"))
    eventually(lambda: client.GetJob(job_id=long.id).progress > 0)
    if fault == "pool":
        service.lose_pool()
    else:
        if fault == "drain":
            service.gateway.process.terminate()
            assert service.gateway.process.wait() == 0
        client = service.start(ranks=1)
    assert client.wait(dependant).state == job_pb2.JOB_STATE_SUCCEEDED
    equal(client.download("turned"), A[::-1, ::-1])
    # The chain is too long to replay, so a link of it is saved, and the first input can go.
    client.DeleteMatrix(matrix={"id": a})
    eventually(lambda: a not in service.files())
    service.lose_pool()
    equal(client.download(output_of(long)), A[::-1])


def test_a_stopping_service_refuses_work_and_keeps_what_it_could_not_finish(service):
    client = service.start()
    endless = client.submit(*endless_steps(client.upload(np.eye(1500))))
    service.gateway.process.terminate()
    eventually(lambda: client.GetPool().state == pool_pb2.POOL_STATE_STOPPING)
    with refused("UNAVAILABLE", "stopping"):
        client.submit(copy(A))
    assert service.gateway.process.wait() == 0
    assert not service.start().GetJob(job_id=endless.id).done
    service.kill()


def test_a_job_that_loses_the_pool_three_times_fails_alone(service):
    client = service.start()
    a, big = client.upload(A), client.upload(np.eye(3000, dtype=complex))
    doomed = client.submit(multiply(big, big))
    other = client.submit(copy(a))
    for _ in range(3):
        eventually(lambda: client.GetJob(job_id=doomed.id).state == job_pb2.JOB_STATE_RUNNING)
        service.lose_pool()
    assert "step 0 (multiply): the pool was lost 3 times" in client.wait(doomed).error.message
    equal(client.download(output_of(other)), A)


def test_transfers_only_pause_while_the_pool_restarts(service):
    client = service.start()
    big = integers(2048, 2048)
    matrix = client.create(big)

    def tiles():
        for count, part in enumerate(tiles_of(big, 512, 512)):
            if count == 8:
                service.lose_pool()
            yield part

    client.send(matrix, tiles())
    client.CommitMatrix(matrix_id=matrix)
    stream = client.DownloadTiles(matrix={"id": matrix})
    messages = [next(stream)]
    service.lose_pool()
    messages += stream
    equal(assemble(messages[0].matrix.spec.type, big.shape, [m.tile for m in messages]), big)


def test_owners_and_timeouts_survive_a_restart(service):
    tokens = {user: f"{user}-0123456789abcdef" for user in ("ada", "bob")}
    (path := service.folder / "tokens").write_text("".join(f"{u} {t}\n" for u, t in tokens.items()))
    service.start(f"--token-file={path}")
    ada, bob = (Client(service.address, token) for token in tokens.values())
    session, a = ada.OpenSession().id, ada.upload(A, name="a")
    bob.upload(-A, name="a")
    endless = ada.submit(*endless_steps(ada.upload(np.eye(1500))), timeout={"seconds": 3})
    service.start(f"--token-file={path}")
    ada, bob = (Client(service.address, token) for token in tokens.values())
    assert ada.wait(endless).error.code == grpc.StatusCode.DEADLINE_EXCEEDED.value[0]
    equal(ada.download("a"), A)
    equal(bob.download("a"), -A)
    ada.RenewSession(session_id=session)
    for call in (
        lambda: bob.download(a),
        lambda: bob.wait(endless),
        lambda: bob.RenewSession(session_id=session),
    ):
        with refused("NOT_FOUND"):
            call()


def test_array_steps_are_replayed_on_another_grid(service):
    service.start()
    with tw.connect(service.address) as session:
        x = session.random((400, 400))
        y = session.concatenate([x.triu() * x.T, session.eye(400) + session.diag(x.diagonal())])
        z = (y - y.mean(axis=0)).abs() / session.vdot(x, x)
        random, expected = x.numpy(), z.numpy()
        del y
        assert not service.files()
        service.start(ranks=3)
        np.testing.assert_allclose(z.numpy(), expected, rtol=0, atol=1e-17)
        equal(x.numpy(), random)


def test_a_loaded_file_may_change_afterwards(service):
    np.save(service.folder / "a.npy", A)
    client = service.start(f"--data-root={service.folder}")
    load = job_pb2.Step(load_npy=client.InspectFiles(pattern="a.npy"))
    save = job_pb2.Step(save_npy={"a": operand((0, 0)), "path": "b.npy"})
    square = result(client, load, save, multiply((0, 0), (0, 0)))
    np.save(service.folder / "a.npy", -SWAP)
    (service.folder / "b.npy").unlink()
    service.lose_pool()
    equal(client.download(square), A @ A)
    assert not (service.folder / "b.npy").exists()


def test_host_memory_comes_before_the_disk(service):
    client = service.start(
        "--memory-limit=3MiB", "--host-memory-limit=6MiB", ranks=1
    )  # four, eight
    first = client.upload(A)
    squares = [result(client, multiply(first, first, layout="LAYOUT_GRID")) for _ in range(6)]
    assert service.files() == {first}
    for matrix in squares:
        equal(client.download(matrix), A @ A)
    assert service.files() == {first}
    copies = [result(client, copy(first)) for _ in range(5)]
    assert set(squares[:2]) < service.files() < {first, *squares}
    service.lose_pool()
    for matrix in squares:
        equal(client.download(matrix), A @ A)
    equal(client.download(copies[0]), A)


@pytest.mark.parametrize("length", [50, 40_000], ids=["inline", "resident"])
def test_a_history_survives_with_its_last_pairs_whenever_it_is_named(service, length):
    service.start()
    steps = np.random.default_rng(0).random((7, length))
    scales = 1 + np.arange(length) / length
    with tw.connect(service.address) as session, tw.connect(service.address, scratch=True) as other:
        kept = [session.lbfgs(length, history=3, name=name) for name in ("h", None, None)]
        scratch = other.lbfgs(length, history=3)
        for count, step in enumerate(steps):
            sign = -1 if count in (3, 6) else 1
            for history in (*kept, scratch):
                assert history.push(step, sign * scales * step) == (sign > 0)
            if count == 1:
                early, expected_early = kept[0].solve(steps[0]), scratch.solve(steps[0]).numpy()
        late = {"id": kept[1]._stored.id}
        assert not service.gateway.client.PersistMatrix(matrix=late, name="late").scratch
        with refused("FAILED_PRECONDITION", 'named "late"', "second name"):
            service.gateway.client.PersistMatrix(matrix=late, name="later")
        expected = scratch.solve(steps[0]).numpy()
        for fault in (service.lose_pool, lambda: service.start(ranks=3)):
            fault()
            for history in (*kept, session.open_lbfgs("late")):
                assert (history.version, history.pairs) == (7, 3)
                np.testing.assert_allclose(history.solve(steps[0]).numpy(), expected, atol=1e-12)
            np.testing.assert_allclose(early.numpy(), expected_early, atol=1e-12)
        with pytest.raises(tw.DataLossError, match="was lost"):
            scratch.solve(steps[0]).wait()
        assert kept[0].push(steps[6], steps[6])
        session.delete("h")
        session.delete("late")
    eventually(lambda: not service.files())


@pytest.mark.parametrize("scratch", [False, True])
def test_the_least_recently_used_matrices_spill_and_return(service, scratch):
    client = service.start("--memory-limit=4MiB", ranks=1)  # holds five
    first = client.upload(A, scratch=scratch)
    copies = []
    for _ in range(12):
        copies.append(result(client, copy(first), scratch=scratch))
    assert service.files() - {first} == set(copies[:8])
    uploads = [client.upload(A + i, scratch=scratch) for i in range(8)]
    for i, (left, right) in enumerate(zip(copies, uploads, strict=False)):
        equal(client.run(multiply(left, right))[0][0, 0], A @ (A + i))
    assert client.GetPool().reserved_bytes_per_rank <= 4 << 20
    with refused("RESOURCE_EXHAUSTED", "a rank has 4194304"):
        client.create(np.eye(800))
    with refused("RESOURCE_EXHAUSTED", "step 0 (copy)", "a rank has 4194304"):
        client.submit(copy(client.upload(np.eye(600))))


def test_a_full_disk_harms_nothing_else(service):
    client = service.start()
    big = integers(1000, 1000)
    client.upload(A, name="a")
    resident = client.upload(big)
    unsaved = result(client, copy(resident))
    service.limit_files(4 << 20)
    with refused("RESOURCE_EXHAUSTED", "state directory cannot store", "make room"):
        client.upload(big, name="a")
    error = client.wait(client.submit(copy(resident, name="a"))).error
    assert error.code == grpc.StatusCode.RESOURCE_EXHAUSTED.value[0]
    with refused("RESOURCE_EXHAUSTED", "state directory cannot store"):
        client.PersistMatrix(matrix={"id": unsaved}, name="a")
    equal(client.download(result(client, copy("a"))), A)

    service.limit_files(1)
    for _ in range(2):
        with refused("RESOURCE_EXHAUSTED", "cannot record changes"):
            client.submit(copy("a"))
    equal(client.download(unsaved), big)
    service.limit_files(-1)
    result(client, copy(resident, name="b"))
    client = service.start()
    equal(client.download("a"), A)
    equal(client.download("b"), big)


def test_a_replaced_matrix_keeps_its_file_until_its_successor_is_recorded(service):
    client = service.start()
    client.upload(A, name="a")
    successor = client.create(A, name="a")
    client.send(successor, tiles_of(-A, 300, 300))
    with contextlib.closing(sqlite3.connect(service.state / "catalogue.db")) as reader:
        reader.executescript("BEGIN; SELECT * FROM matrices")  # so the log cannot start over
        # Room for two more pages, which the commit uses before it moves the name.
        service.limit_files((service.state / "catalogue.db-wal").stat().st_size + 9000)
        with refused("RESOURCE_EXHAUSTED", "cannot record changes"):
            client.CommitMatrix(matrix_id=successor)
        equal(client.download("a"), -A)
        time.sleep(0.6)  # unwanted files go a few times a second
        service.kill()
    equal(service.start().download("a"), A)


def test_a_damaged_file_harms_nothing_else_and_can_be_put_back(service):
    def flip(offset):
        return lambda data: data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :]

    damages = {
        "header is not": flip(20),
        "at byte 40 fails its checksum": flip(48),
        "fails its checksum": flip(5000),
        "cut short": lambda data: data[:-1],
        "tiles are missing": lambda data: data[:40],
    }
    client = service.start()
    sound, missing = client.upload(A), client.upload(A)
    damaged = {cause: client.upload(A) for cause in damages}
    dependant = result(client, copy(missing))
    torn = client.create(A)
    client.send(torn, tiles_of(A, 200, 300))
    service.kill()
    backups = {matrix: service.file(matrix).read_bytes() for matrix in (*damaged.values(), missing)}
    for cause, matrix in damaged.items():
        service.file(matrix).write_bytes(damages[cause](backups[matrix]))
    service.file(missing).unlink()
    service.file(torn).write_bytes(service.file(torn).read_bytes()[:-9])

    client = service.start()
    for cause, matrix in damaged.items():
        with refused("DATA_LOSS", f"matrix {matrix} is damaged", cause):
            client.download(matrix)
        assert client.state(matrix) == "FAILED"
    with refused("DATA_LOSS", f"matrix {missing} is damaged", "missing"):
        client.run(copy(dependant))
    assert [gap.row for gap in client.GetMissingTiles(matrix_id=torn).missing] == [200]
    equal(client.download(sound), A)
    assert client.GetPool().epoch == 1

    service.file(missing).write_bytes(backups.pop(missing))
    equal(client.download(dependant), A)
    for matrix in backups:  # so the catalogue is written while they are damaged
        client.PersistMatrix(matrix={"id": matrix}, name=str(matrix))
    client = service.start()
    for matrix, data in backups.items():
        service.file(matrix).write_bytes(data)
        equal(client.download(matrix), A)
        assert client.state(matrix) == "READY"


def test_a_python_download_never_mixes_generations(service, monkeypatch):
    service.start()
    big = integers(1024, 1024)
    with tw.connect(service.address) as session:
        matrix = session.multiply(big, np.eye(1024)).wait()
        fetch, asked = transfer.fetch, []

        def fetch_after_a_fault(node, out, report, generation):
            asked.append(generation)
            if len(asked) == 1:
                service.lose_pool()
            return fetch(node, out, report, generation)

        monkeypatch.setattr(transfer, "fetch", fetch_after_a_fault)
        equal(matrix.numpy(), big)
    assert (asked[0], asked[-1]) == (0, 1)


def test_a_python_session_can_opt_out(service):
    service.start()
    with tw.connect(service.address, scratch=True) as session:
        matrices = [session.upload(A, "a"), session.multiply(SWAP[:9], A[:, :9]).wait()]
        assert not service.files()
        service.lose_pool()
        for matrix in matrices:
            with pytest.raises(tw.DataLossError, match="was lost"):
                matrix.numpy()


def test_the_command_line_waits_through_a_restart(service):
    client = service.start()
    big = integers(1500, 1500)
    np.save(source := service.folder / "a.npy", big)
    command = ["tilewise", "multiply", source, source, "-o", service.folder / "c.npy"]
    with subprocess.Popen([*command, "--server", service.address]) as process:
        for moment in ("bytes_uploaded", "active_jobs", "bytes_downloaded"):
            pool = client.GetPool
            eventually(lambda p=pool, m=moment: getattr(p(), m) or process.poll() is not None)
            client = service.start()
    assert process.returncode == 0
    equal(np.load(service.folder / "c.npy"), big @ big)
