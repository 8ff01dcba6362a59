"""Writes the state directory that test_state_formats.py reads, in today's format.

./dev exec python tests/e2e/make_state_format.py tests/e2e/state_format_N
"""

import contextlib
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

from state_dir import Durable
from test_state_formats import VALUES, run_batch

from service import copy, multiply, operand


def fill(service):
    client = service.start("--device=cpu", ranks=1)
    client.upload(VALUES, name="uploaded")
    client.wait(client.submit(multiply("uploaded", VALUES.T, name="computed")))
    client.wait(client.submit(copy("uploaded"), request_id="replayed"))
    session = client.OpenSession(lease={"seconds": 3600}).id
    client.GetMatrix(matrix={"name": "uploaded"}, session_id=session)
    batch = client.WaitJob(job_id=run_batch(client, "batch", session).job_id)
    eigh = {"eigh": {"a": operand("computed")}}
    client.wait(client.submit(eigh, request_id="eigh", settled_jobs=[batch.id]))
    service.gateway.ranks()[0].suspend()
    client.submit(copy("uploaded"), request_id="queued")
    run_batch(client, "unfinished batch", session, fetch=False)
    service.kill()


def main(destination):
    with tempfile.TemporaryDirectory() as folder:
        with contextlib.closing(Durable(Path(folder))) as service:
            fill(service)
        # Closing the catalogue moves its log into it.
        with contextlib.closing(sqlite3.connect(service.state / "catalogue.db")) as database:
            database.execute("VACUUM")
        shutil.copytree(service.state, destination, ignore=shutil.ignore_patterns("lock"))


if __name__ == "__main__":
    main(sys.argv[1])
