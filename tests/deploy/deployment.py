"""What the tests of the release share."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLCHAIN = Path(os.environ["TILEWISE_PREFIX"]).resolve()
SLOW = bool(os.environ.get("TILEWISE_TEST_SLOW"))
slow = pytest.mark.skipif(not SLOW, reason="downloads or compresses: run `./dev test deploy`")


def run(*command, **options):
    """Standard output, or a failure that shows both streams."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command} gave {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def check_multiply(command, folder, *flags, **options):
    """Multiplies two files in `folder` with the `tilewise` that `command` starts."""
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 300, 300)).astype(float)
    np.save(folder / "a.npy", a)
    np.save(folder / "b.npy", b)
    run(*command, "multiply", "a.npy", "b.npy", "-o", "c.npy", *flags, cwd=folder, **options)
    np.testing.assert_array_equal(np.load(folder / "c.npy"), a @ b)
    (folder / "c.npy").unlink()


def without_toolchain(*command):
    """The command, in a mount namespace where the toolchain is an empty folder."""
    unshare = ["unshare", "--mount", "--map-root-user"]
    if subprocess.run([*unshare, "true"]).returncode != 0:
        pytest.skip("this account cannot make a mount namespace")
    hide = 'mount -t tmpfs none "$0" && exec "$@"'
    return [*unshare, "sh", "-c", hide, TOOLCHAIN, *command]


@contextlib.contextmanager
def serving(command, folder, env=None):
    """Runs a `tilewise serve` command on a free port, and yields its address."""
    address = folder / "address"
    flags = ["--listen=127.0.0.1:0", f"--address-file={address}"]
    with subprocess.Popen(
        [*command, *flags], cwd=folder, env=env or {"PATH": os.defpath}
    ) as service:
        try:
            while not address.exists():
                assert service.poll() is None, f"{command} gave {service.returncode}"
                time.sleep(0.02)
            yield address.read_text().strip()
        finally:
            service.terminate()
