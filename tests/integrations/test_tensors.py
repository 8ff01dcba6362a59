"""PyTorch's and JAX's arrays, in an environment that has those libraries."""

import os
import subprocess
from pathlib import Path

import pytest

import tilewise as tw

TENSORS = os.environ.get("TILEWISE_TEST_TENSORS")
pytestmark = pytest.mark.skipif(not TENSORS, reason="run by `./dev test integrations`")


@pytest.mark.parametrize("library", ["torch", "jax"])
def test_arrays_go_up(library):
    program = Path(__file__).with_name("upload_tensors.py")
    with tw.local(ranks=1, threads=1, device="cpu") as pool:
        subprocess.run([f"{TENSORS}/bin/python", program, library, pool.address], check=True)
