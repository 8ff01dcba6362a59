"""A session's channels to a service on this host."""

import collections
import contextlib
import math
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable

from tilewise import errors
from tilewise._transport.channel import Channel
from tilewise._transport.local_connection import LocalConnection
from tilewise.v1.local_pb2 import LocalSocket

IDLE_SECONDS = 10.0
_CHECK_SECONDS = 0.5
_PAUSE_AFTER_REFUSAL_SECONDS = 60.0


class Channels:
    """Opens channels as transfers need them, and keeps them a while for the next. Thread-safe."""

    def __init__(self, find_socket: Callable[[], LocalSocket], authorization: str) -> None:
        self._find_socket = find_socket
        self._authorization = authorization
        wanted = sys.platform == "linux" and os.environ.get("TILEWISE_SHARED_MEMORY") != "0"
        self._next_try = -math.inf if wanted else math.inf
        self._idle: collections.deque[tuple[Channel, float]] = collections.deque()
        self._connections: set[weakref.ref[LocalConnection]] = set()
        self._first_use = threading.Lock()
        self._closed = threading.Event()

    def take(self) -> Channel | None:
        """None if the service is on another host or in another account, or has none to give."""
        with contextlib.suppress(IndexError):
            while (channel := self._idle.pop()[0]).has_ended():
                channel.close()
            return channel
        return self.connect(Channel)

    def connect[T](self, start: Callable[[LocalConnection], T]) -> T | None:
        """`start` of a new connection, which that takes over. None as for `take`."""
        if time.monotonic() < self._next_try:
            return None
        address = None
        with contextlib.suppress(OSError, errors.Error), contextlib.ExitStack() as undo:
            try:
                address = self._find_socket()  # It changes when the service restarts.
            except errors.UnavailableError:
                return None
            connection = LocalConnection(address, self._authorization, self._find_socket)
            undo.callback(connection.close)
            self._connections.add(weakref.ref(connection, self._connections.discard))
            if self._closed.is_set():
                return None
            started = start(connection)
            undo.pop_all()
            return started
        # A service that has just ended has refused nothing.
        with contextlib.suppress(errors.Error):
            if address is None or address == self._find_socket():
                self._next_try = time.monotonic() + _PAUSE_AFTER_REFUSAL_SECONDS
        return None

    def give_back(self, channel: Channel) -> None:
        self._idle.append((channel, time.monotonic()))
        if self._closed.is_set():
            self.close()
        elif self._first_use.acquire(blocking=False):
            threading.Thread(target=self._watch, name="tilewise-channels", daemon=True).start()

    def close(self) -> None:
        """Also ends the connections that are in use."""
        self._closed.set()
        for reference in self._connections.copy():
            if connection := reference():
                connection.cancel()
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop()[0].close()

    def _watch(self) -> None:
        """Frees the memory of channels that are no longer used, or whose service has gone."""
        while not self._closed.wait(_CHECK_SECONDS):
            for channel, since in self._idle.copy():
                if time.monotonic() - since > IDLE_SECONDS or channel.has_ended():
                    with contextlib.suppress(ValueError, RuntimeError):  # A transfer has taken it.
                        self._idle.remove((channel, since))
                        channel.close()
