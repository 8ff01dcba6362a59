"""A request id runs its job once, and answers only for the same work on the same data."""

import numpy as np
from state_dir import result

from service import copy, integers, multiply, operand, output_of, refused

A = integers(4, 4)
ONE = np.ones((1, 1))
equal = np.testing.assert_array_equal


def add_one(name):
    combine = {"a": operand(name), "b": operand(ONE)}
    return {"combine": combine, "outputs": [{"name": name}]}


def flood_history(client):
    """Ends more jobs than the service remembers. It counts their bytes, and these are large."""
    named = [copy(ONE, name=f"{i:0256}") for i in range(4000)]
    canary = client.submit(copy(ONE))
    client.wait(canary)
    while canary.id in (job.id for job in client.ListJobs().jobs):
        client.submit(*named, timeout={"nanos": 1})


def test_a_retry_runs_once_however_many_jobs_came_between(service):
    client = service.start(ranks=1)
    client.upload(0 * ONE, name="total")
    settled = client.wait(client.submit(copy(A), request_id="settled"))
    first = client.wait(client.submit(add_one("total"), request_id="add"))
    plain = client.wait(client.submit(copy(A), request_id="plain", settled_jobs=[settled.id]))
    client = service.start(ranks=1)
    flood_history(client)
    for restart in (False, True):
        client = service.start(ranks=1) if restart else client
        assert client.submit(add_one("total"), request_id="add").id == first.id
        assert output_of(client.submit(copy(A), request_id="plain")) == output_of(plain)
        assert [job.id for job in client.ListJobs(request_id_prefix="ad").jobs] == [first.id]
        assert not client.ListJobs(request_id_prefix="settled").jobs
    equal(client.download("total"), ONE)


def test_other_work_under_a_known_id_is_refused(service):
    np.save(path := service.folder / "a.npy", A)
    client = service.start(f"--data-root={service.folder}", ranks=1)
    client.upload(A, name="a")
    load = {"load_npy": client.InspectFiles(pattern="a.npy")}
    requests = {"inline": copy(A), "named": multiply("a", "a"), "file": load}
    made = {key: result(client, step, request_id=key) for key, step in requests.items()}

    def retry(key):
        return output_of(client.submit(requests[key], request_id=key))

    client = service.start(f"--data-root={service.folder}", ranks=1)
    assert {key: retry(key) for key in requests} == made
    with refused("ALREADY_EXISTS", "other steps or operands"):
        client.submit(copy(-A), request_id="inline")
    client.upload(-A, name="a")
    np.save(path, -A)
    for key in ("named", "file"):
        with refused("ALREADY_EXISTS", "has changed since"):
            retry(key)
    # A retry needs no input, so one that is gone is not a change.
    client.DeleteMatrix(matrix={"name": "a"})
    path.unlink()
    assert {key: retry(key) for key in requests} == made
