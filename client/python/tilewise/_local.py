"""A private pool on this machine."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Literal, NoReturn

from tilewise import errors
from tilewise._session import Session
from tilewise._transport import fork
from tilewise._transport.client import Client
from tilewise._transport.endpoint import Endpoint

_PROGRAM = "tilewise-gateway"
# Only the platform wheel has this folder.
_BUNDLED = Path(__file__).with_name("_service") / "bin"
_POLL_SECONDS = 0.01
_STOP_SECONDS = 15.0
# A Unix socket's path has room for about 100 bytes.
_MAX_FOLDER_BYTES = 64


def local(
    ranks: int | None = None,
    *,
    device: Literal["auto", "cpu", "cuda", "hip", "sycl"] = "auto",
    grid: tuple[int, int] | None = None,
    block_size: int | None = None,
    communicator: Literal["mpi", "nccl", "rccl"] | None = None,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    host_memory_limit: int | str | None = None,
    data_root: str | os.PathLike[str] | None = None,
) -> Session:
    """Starts a private pool, which stops when the session ends or this process dies.

    The arguments are those of `tilewise serve`, which chooses the ones left out. `threads` and
    the limits (bytes, or text such as "8GiB") are for each rank. A `RuntimeWarning` says why a
    GPU, or NCCL, goes unused.
    """
    fork.check_process()
    if os.environ.get("TILEWISE_REQUIRE_SERVER", "") not in ("", "0"):
        raise errors.PreconditionError(
            "TILEWISE_REQUIRE_SERVER forbids a private pool; use tw.connect() with a server"
        )
    if grid is not None and ranks is None:
        ranks = grid[0] * grid[1]
    options = {
        "ranks": ranks,
        "device": device,
        "grid": grid and f"{grid[0]}x{grid[1]}",
        "block-size": block_size,
        "communicator": communicator,
        "threads": threads,
        "memory-limit": memory_limit,
        "host-memory-limit": host_memory_limit,
        "data-root": data_root and os.path.abspath(data_root),
    }
    flags = [f"--{flag}={value}" for flag, value in options.items() if value is not None]
    with contextlib.ExitStack() as cleanup:
        session = Session(Client(Endpoint(_start(flags, cleanup)), None, cleanup))
    with contextlib.ExitStack() as on_error:
        on_error.enter_context(session)  # the caller's filters may turn a warning into an error
        for warning in session.status().warnings:
            warnings.warn(warning, RuntimeWarning, stacklevel=2)
        on_error.pop_all()
    return session


def run_bundled_command() -> NoReturn:
    """The platform wheel's `tilewise` script: becomes the program of that name."""
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    program = str(_BUNDLED / "tilewise")
    os.execv(program, [program, *sys.argv[1:]])


def _find_gateway() -> Path:
    if home := os.environ.get("TILEWISE_HOME"):
        program = Path(home, "bin", _PROGRAM)
        problem = f"TILEWISE_HOME is set, but there is no {program}"
    elif _BUNDLED.exists():
        program = _BUNDLED / _PROGRAM
        problem = f"{program} cannot be run"
    elif cli := shutil.which("tilewise"):
        program = Path(cli).resolve().with_name(_PROGRAM)
        problem = f"there is no {_PROGRAM} beside {cli}"
    else:
        program, problem = None, "`tilewise` is not on PATH"
    if program is None or not os.access(program, os.X_OK):
        raise errors.UnavailableError(
            f"a private pool needs the Tilewise service, and {problem}. Install the "
            "repository's root with pip, or the manylinux wheel, or unpack the archive and set "
            "TILEWISE_HOME to its folder. In a checkout, run under `./dev exec`"
        )
    return program


def _start(flags: list[str], cleanup: contextlib.ExitStack) -> str:
    """Returns the gateway's address once it is ready."""
    program = _find_gateway()
    parent = None if len(os.fsencode(tempfile.gettempdir())) <= _MAX_FOLDER_BYTES else "/tmp"
    folder = Path(tempfile.mkdtemp(prefix="tilewise-", dir=parent))
    cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
    address_file, log_file = folder / "address", folder / "log"
    private = [f"--listen=unix:{folder}/socket", f"--address-file={address_file}"]
    with log_file.open("wb") as log:
        # In a session of its own, so that Ctrl-C cancels a job and leaves the pool running.
        gateway = subprocess.Popen(
            [program, *flags, *private, "--scratch", "--exit-with-stdin", "--quiet"],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    cleanup.callback(_stop, gateway)
    # A forked child's copy of the pipe would keep the pool alive after this process is killed.
    fork.close_in_children(gateway.stdin)
    while not address_file.exists():
        if gateway.poll() is not None:
            raise errors.UnavailableError(
                f"the private pool did not start (exit status {gateway.returncode}): "
                + log_file.read_text(errors="replace").strip()
            )
        time.sleep(_POLL_SECONDS)
    return address_file.read_text().strip()


def _stop(gateway: subprocess.Popen[bytes]) -> None:
    with gateway:
        # Closing its stdin would do, unless a forked child of this process also holds the pipe.
        gateway.terminate()
        try:
            gateway.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            gateway.kill()
