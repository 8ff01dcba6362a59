"""Keeps a forked child away from its parent's connections.

gRPC's threads do not survive a fork, and the child shares the parent's sockets. A child that used
or even freed a channel could hang, or break the parent's calls. So once a process has connected,
its forked children are refused at once, and never free what they inherited.
"""

import contextlib
import ctypes
import os
import weakref
from collections.abc import Iterator
from typing import Protocol

from tilewise import errors

_FORK_SUPPORT = "GRPC_ENABLE_FORK_SUPPORT"


class _Closable(Protocol):
    def close(self) -> None: ...


# The process that made the first connection.
_owner: int | None = None
# Tells a forked child without the system call that `check_process` makes.
in_child = False
_kept: weakref.WeakSet[object] = weakref.WeakSet()
_closed: weakref.WeakSet[_Closable] = weakref.WeakSet()


def claim_process() -> None:
    """To be called before this process uses gRPC."""
    global _owner
    check_process()
    if _owner is None:
        _owner = os.getpid()
        with _without_fork_handlers():
            grpc.insecure_channel("unix:unused").close()  # It would connect only if used.


def check_process() -> None:
    if _owner not in (None, os.getpid()):
        raise errors.PreconditionError(
            f"this process was forked from process {_owner}, which had used Tilewise, and gRPC "
            "does not survive a fork; start it with multiprocessing.get_context('spawn'), connect "
            "there, and pass matrices by name"
        )


def keep_in_children(holder: object) -> None:
    """A forked child will never free `holder`, even when it exits."""
    _kept.add(holder)


def close_in_children(held: _Closable | None) -> None:
    """A forked child will close its copy of a pipe or socket, so that it ends with this process."""
    if held is not None:
        _closed.add(held)


@contextlib.contextmanager
def _without_fork_handlers() -> Iterator[None]:
    """PyPI's gRPC restarts its threads at each fork, which can stall the parent's transfers.

    It reads this variable once: in 1.78 when it is imported, and later at its first channel. A
    user's own setting stands.
    """
    with contextlib.ExitStack() as undo:
        if _FORK_SUPPORT not in os.environ:
            os.environ[_FORK_SUPPORT] = "0"
            undo.callback(os.environ.pop, _FORK_SUPPORT, None)
        yield


def _start_child() -> None:
    global in_child
    in_child = _owner is not None
    for holder in _kept:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(holder))
    for held in _closed:
        held.close()


with _without_fork_handlers():
    import grpc
if os.name == "posix":
    os.register_at_fork(after_in_child=_start_child)
