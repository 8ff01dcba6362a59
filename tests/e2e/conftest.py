import contextlib
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from credentials import TOKENS, write_tokens
from state_dir import Durable

from service import LINK_SECRET, Gateway, eventually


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


@pytest.fixture
def service(tmp_path_factory):
    """A service with a state directory, which the test starts."""
    with contextlib.closing(Durable(tmp_path_factory.mktemp("d"))) as durable:
        yield durable


@pytest.fixture
def external():
    """Makes a gateway that waits for two ranks, and a function that starts them as one MPI job."""
    with tempfile.TemporaryDirectory(prefix="tw.") as folder, contextlib.ExitStack() as cleanup:
        Path(folder, "secret").write_text(LINK_SECRET + "\n")
        secret = f"--link-secret-file={folder}/secret"

        def make(*more):
            flags = ["--launcher=none", "--ranks=2", "--link-listen=127.0.0.1:0", secret]
            gateway = Gateway(*flags, "--log-format=json", *more, listen=f"unix:{folder}/socket")
            cleanup.enter_context(gateway)
            gateway.link = re.search(r"waiting for ranks at ([\d.:]+)", gateway.log())[1]

            def start_ranks(count=2):
                command = (
                    f"mpirun -n {count} --allow-run-as-root --map-by :OVERSUBSCRIBE --bind-to none "
                    "--mca btl self,sm --prtemca prte_allowed_exit_without_sync 1 "
                    f"tilewise rank --gateway {gateway.link} {secret} --threads 1 "
                    "--memory-limit 1GB"
                )
                ranks = subprocess.Popen(command.split(), stdin=subprocess.DEVNULL)
                cleanup.enter_context(ranks)
                cleanup.callback(ranks.terminate)
                return ranks

            return gateway, start_ranks

        yield make


@pytest.fixture(scope="session")
def pem(tmp_path_factory):
    """An authority, the certificates that it signed, and a stranger's."""
    folder = tmp_path_factory.mktemp("pem")
    signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
    server = f"{signed} -addext subjectAltName=IP:127.0.0.1"
    for name, more in {"ca": "", "stranger": "", "client": signed, "server": server}.items():
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc "
            f"-subj /CN={name} -keyout {name}.key -out {name}.crt {more}"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    write_tokens(folder)
    (folder / "token").write_text(TOKENS["ada"] + "\n")
    return folder
