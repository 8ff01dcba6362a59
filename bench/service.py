"""A service on TCP, for benchmarks of the wire; `tw.local` uses a Unix socket."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

# The wire's targets in GB/s are for a machine with this many cores.
WIRE_TARGET_CORES = 16


@contextlib.contextmanager
def service_over_tcp(ranks: int, device: str, *flags: str) -> Iterator[str]:
    """Yields its address."""
    with tempfile.TemporaryDirectory() as folder:
        address = Path(folder, "address")
        command = ["tilewise-gateway", f"--ranks={ranks}", f"--device={device}", "--quiet", *flags]
        command += ["--listen=127.0.0.1:0", f"--address-file={address}", "--exit-with-stdin"]
        if not any(flag.startswith("--state-dir") for flag in flags):
            command.append("--scratch")
        with subprocess.Popen(command, stdin=subprocess.PIPE) as gateway:
            while not address.exists():
                if gateway.poll() is not None:
                    raise RuntimeError("the gateway did not start")
                time.sleep(0.02)
            yield address.read_text().strip()


def as_if_remote() -> contextlib.AbstractContextManager[object]:
    """Sessions and programs that start in the block send their tiles over the connection."""
    return mock.patch.dict(os.environ, TILEWISE_SHARED_MEMORY="0")


def security_flags(folder: Path, token: str) -> list[str]:
    """Makes a token file, and a certificate that is its own authority."""
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key -out cert"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    (folder / "tokens").write_text(f"bench {token}\n")
    return [f"--tls-cert={folder}/cert", f"--tls-key={folder}/key", f"--token-file={folder}/tokens"]
