import pytest

from service import Gateway, eventually


@pytest.fixture(scope="session")
def gateway():
    """One 2×2 pool for all tests that leave it standing. Small blocks spread small matrices."""
    with Gateway("--grid=2x2", "--block-size=16", "--threads=1", "--memory-limit=256MiB") as shared:
        yield shared


@pytest.fixture
def client(gateway):
    """The shared pool's raw client. Afterwards, deleting what is listed must free everything."""
    client = gateway.client
    yield client
    for job in client.ListJobs().jobs:
        if not job.done:
            client.CancelJob(job_id=job.id)
    while matrices := client.ListMatrices(include_unnamed=True).matrices:
        for matrix in matrices:
            client.DeleteMatrix(matrix={"id": matrix.id})
    eventually(client.is_empty)
    assert client.GetPool().epoch == 1, gateway.log()
