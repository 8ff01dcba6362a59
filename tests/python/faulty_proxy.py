"""A loopback TCP proxy, in front of a private pool, whose connections break on demand."""

import contextlib
import socket
import threading


class FaultyProxy:
    """Calls `fault` each time that `budget` more bytes have passed, in either direction."""

    def __init__(self, target):
        self.budget = float("inf")
        self.fault = self.cut
        self.faults = 0
        self.forwarded = 0
        self._target = target.removeprefix("unix:")
        self._since_fault = 0
        self._sockets = []
        self._lock = threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Breaks every open connection."""
        while self._sockets:
            _shut(self._sockets.pop())

    def close(self):
        """Breaks every connection, and takes no more."""
        _shut(self._listener)
        self._listener.close()
        self.cut()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with client, socket.socket(socket.AF_UNIX) as server, contextlib.suppress(OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server.connect(self._target)
            self._sockets += [client, server]
            back = threading.Thread(target=self._pump, args=(server, client), daemon=True)
            back.start()
            self._pump(client, server)
            back.join()

    def _pump(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 18):
                sink.sendall(data)
                self._count(len(data))
        _shut(source)
        _shut(sink)

    def _count(self, size):
        with self._lock:
            self.forwarded += size
            self._since_fault += size
            if self._since_fault >= self.budget:
                self._since_fault = 0
                self.faults += 1
                self.fault()


def _shut(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
