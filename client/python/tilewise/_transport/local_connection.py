"""A connection to the local socket of a service on this host."""

import contextlib
import functools
import os
import socket
import struct
import time
from collections.abc import Callable

from tilewise import errors
from tilewise._transport import fork
from tilewise._transport.status import error_for
from tilewise.v1.local_pb2 import LocalAnswer, LocalCall, LocalSocket

_LENGTH = struct.Struct("<I")
_CREDENTIALS = struct.Struct("iII")
_READ_BYTES = 4096
_SILENCE_SECONDS = 2


class LocalConnection:
    """Sends messages, and receives an answer for each. For one thread at a time, but for `cancel`.

    Of no further use after an exception.
    """

    def __init__(
        self, address: LocalSocket, authorization: str, probe: Callable[[], object]
    ) -> None:
        """Raises `OSError` unless this account serves the socket.

        The socket cannot tell a busy service from a frozen one. So after a silence, `probe` asks
        by another way, and raises `UnavailableError` if it gets no answer either.
        """
        self._probe = probe
        # Makes the message that starts a call.
        self.call = functools.partial(LocalCall, key=address.key, authorization=authorization)
        self._unread = bytearray()
        self._socket = socket.socket(socket.AF_UNIX)
        fork.close_in_children(self)
        try:
            self._connect(address)
        except BaseException:
            self.close()
            raise

    def send(self, message: bytes) -> None:
        rest = memoryview(_LENGTH.pack(len(message)) + message)
        try:
            while rest:
                rest = rest[self._patiently(self._socket.send, rest, socket.MSG_NOSIGNAL) :]
        except OSError:
            self.cancel()  # The next answer tells why.

    def receive(self) -> bytes:
        """The `response` of the next answer. Raises its error."""
        self._read_up_to(_LENGTH.size)
        end = _LENGTH.size + _LENGTH.unpack_from(self._unread)[0]
        self._read_up_to(end)
        answer = LocalAnswer.FromString(bytes(self._unread[_LENGTH.size : end]))
        del self._unread[:end]
        if answer.code:
            raise error_for(answer.code, answer.message, answer.cause)
        return answer.response

    def poll(self, seconds: float) -> None:
        """Waits without sleeping until an answer starts to come, for at most `seconds`."""
        end = time.monotonic() + seconds
        while not self._unread and time.monotonic() < end:
            try:
                self._unread += self._socket.recv(_READ_BYTES, socket.MSG_DONTWAIT)
            except BlockingIOError:
                continue
            except OSError:  # `receive` meets the same error.
                pass
            return

    def receive_descriptor(self) -> int:
        """The descriptor that comes with the next answer, which is the caller's to close."""
        start, descriptors, _, _ = self._patiently(socket.recv_fds, self._socket, _READ_BYTES, 1)
        self._unread += start
        self.receive()
        if not descriptors:
            raise errors.UnavailableError("this process could not take the shared memory")
        return descriptors[0]

    def has_ended(self) -> bool:
        """Whether a connection that awaits no answer has been closed."""
        try:
            self._socket.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except OSError as error:
            return not isinstance(error, BlockingIOError)
        return True

    def cancel(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._socket.close()

    def _connect(self, address: LocalSocket) -> None:
        # A listener that accepts nothing must not hold this process up.
        self._socket.setblocking(False)
        self._socket.connect(f"\0tilewise-local.{address.id}")
        self._socket.setblocking(True)
        # Python's own timeouts would add a system call to each message.
        silence = struct.pack("ll", _SILENCE_SECONDS, 0)
        for option in socket.SO_RCVTIMEO, socket.SO_SNDTIMEO:
            self._socket.setsockopt(socket.SOL_SOCKET, option, silence)
        pid, uid, _ = _CREDENTIALS.unpack(
            self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        )
        # Anyone may listen under an abstract name, so the token goes only to this account. gVisor
        # answers with the credentials of the process that asks.
        if uid != os.geteuid() or pid == os.getpid():
            raise errors.PermissionDeniedError("another account listens on the local socket")

    def _patiently[T](self, transfer: Callable[..., T], *arguments: object) -> T:
        while True:
            try:
                return transfer(*arguments)
            except BlockingIOError:
                pass
            try:
                self._probe()
            except errors.UnavailableError:
                self.cancel()
                raise
            except errors.Error:  # A refusal is an answer too.
                pass

    def _read_up_to(self, size: int) -> None:
        while (lacking := size - len(self._unread)) > 0:
            try:
                more = self._patiently(self._socket.recv, max(lacking, _READ_BYTES))
            except OSError:
                more = b""
            if not more:
                raise errors.UnavailableError("the service closed its local socket")
            self._unread += more
