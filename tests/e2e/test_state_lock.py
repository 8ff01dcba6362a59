"""One service at a time uses a state directory, from any host.

There is no NFS here. A second folder of hard links stands in for another host's mount: as on NFS,
the two share the locks of their files, but not those of the folder.
"""

import contextlib
import fcntl
import os
import shutil
import sqlite3

from state_dir import recover

from service import Gateway, failure


def mount_elsewhere(state):
    return shutil.copytree(state, state.with_name("elsewhere"), copy_function=os.link)


def test_another_host_is_kept_out_until_the_service_has_ended(service):
    service.start(ranks=1)
    elsewhere = mount_elsewhere(service.state)
    assert "in use by another service" in failure(f"--state-dir={elsewhere}")
    assert "in use by another service" in recover(elsewhere, status=1)
    service.kill()
    with Gateway("--device=cpu", f"--state-dir={elsewhere}"):
        assert "in use by another service" in service.refusal()


def test_two_hosts_that_start_at_once_do_not_both_make_a_catalogue(service):
    service.state.mkdir()
    with (service.state / "lock").open("w") as lock:
        elsewhere = mount_elsewhere(service.state)
        fcntl.lockf(lock, fcntl.LOCK_EX)
        assert "in use by another service" in failure(f"--state-dir={elsewhere}")
    assert os.listdir(elsewhere) == ["lock"]


def test_the_last_release_is_noticed_on_this_host_and_on_another(service):
    """It locks the folder, and keeps its catalogue open."""
    shutil.copytree(f"{os.path.dirname(__file__)}/state_format_1", service.state)
    elsewhere = mount_elsewhere(service.state)
    with contextlib.ExitStack() as release:
        folder = os.open(service.state, os.O_RDONLY)
        release.callback(os.close, folder)
        fcntl.flock(folder, fcntl.LOCK_EX)
        assert "in use by another service" in service.refusal()
        catalogue = sqlite3.connect(service.state / "catalogue.db")
        release.callback(catalogue.close)
        catalogue.executescript("PRAGMA journal_mode = WAL; SELECT * FROM matrices")
        assert "in use by another service" in failure(f"--state-dir={elsewhere}")
        assert catalogue.execute("PRAGMA user_version").fetchone() == (1,)
