"""What the tests of the release share."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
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
