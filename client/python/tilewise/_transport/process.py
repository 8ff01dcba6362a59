"""Tells the service which process this is, so that its session lasts through any pause."""

import os
from pathlib import Path

from tilewise.v1.service_pb2 import ClientProcess

# Field 22, counted from the field after the program's name.
_START_TICKS = 19


def this_process() -> ClientProcess | None:
    """None where there is no /proc, as on macOS and Windows."""
    try:
        # The program's name is in parentheses, and may hold any bytes.
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
        return ClientProcess(
            boot_id=Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
            pid_namespace=os.stat("/proc/self/ns/pid").st_ino,
            pid=os.getpid(),
            start_ticks=int(fields[_START_TICKS]),
        )
    except (OSError, IndexError, ValueError):
        return None
