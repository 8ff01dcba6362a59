"""One session on the service: its connection, its lease and its jobs."""

import contextlib
import weakref

from tilewise import errors
from tilewise._transport.connection import Connection
from tilewise._transport.endpoint import Endpoint
from tilewise._transport.jobs import Jobs
from tilewise._transport.lease import Lease
from tilewise._transport.options import Seconds, duration
from tilewise.v1.service_pb2 import GetPoolRequest


class Client:
    """An open session. It ends when it is closed, when nothing refers to it, or at exit.

    It takes over `cleanup`, and unwinds it after the session has ended.
    """

    def __init__(
        self, endpoint: Endpoint, lease: Seconds | None, cleanup: contextlib.ExitStack
    ) -> None:
        self.connection = Connection(endpoint)
        cleanup.callback(self.connection.close)
        self.lease = Lease(self.connection, duration("lease", lease), cleanup)
        self.jobs = Jobs(self.connection, self.lease)
        weakref.finalize(self, self.lease.end)
        with contextlib.suppress(errors.Error):  # The caller's own next call meets the same error.
            self.connection.durable = self.connection.call_patiently(
                "GetPool", GetPoolRequest()
            ).durable
