"""Follows docs/tutorial.md as a reader would, from the section after the install."""

import contextlib
import os
import re
import signal
import subprocess

import numpy as np
from deployment import ROOT


def blocks(text):
    """The language and the code of each block."""
    return re.findall(r"^```(\w+)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def follow(folder, env):
    """Runs its commands and programs in one shell, and checks each output that it shows."""
    after_install = (ROOT / "docs/tutorial.md").read_text().split("\n## ", 2)[2]
    script = []
    for number, (language, code) in enumerate(blocks(after_install)):
        (folder / f"block{number}").write_text(code)
        script += {
            "sh": [code],
            "python": [f"python block{number} >printed"],
            "text": [f"diff block{number} printed"],
        }[language]
    assert sum(line.startswith("diff") for line in script) >= 3
    shell = ["bash", "-exc", "\n".join(script)]
    with subprocess.Popen(shell, cwd=folder, env=env, start_new_session=True) as reader:
        try:
            assert reader.wait(240) == 0
        finally:
            # A failure leaves the service running.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(reader.pid, signal.SIGKILL)
    states = np.load(folder / "states.npy")
    np.testing.assert_allclose(states.T @ states, np.eye(4), atol=1e-12)
