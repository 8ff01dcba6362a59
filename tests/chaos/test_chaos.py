import os
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parents[1]


def test_one_fault_of_each_kind():
    path = os.pathsep.join([str(TESTS / "e2e"), str(TESTS / "python"), *sys.path])
    command = [sys.executable, TESTS / "chaos/chaos.py", "--faults=8"]
    environment = os.environ | {"PYTHONPATH": path}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("1 times, recovered") == 8
