"""One session on the service: its connection, its lease and its jobs."""

import contextlib
import math
import weakref

from tilewise import errors
from tilewise._transport.batches import Batches
from tilewise._transport.connection import Connection
from tilewise._transport.endpoint import Endpoint
from tilewise._transport.jobs import Jobs
from tilewise._transport.lease import Lease
from tilewise._transport.options import Seconds, duration
from tilewise.v1.pool_pb2 import Pool
from tilewise.v1.service_pb2 import GetPoolRequest


class Client:
    """An open session. It ends when it is closed, when nothing refers to it, or at exit.

    It takes over `cleanup`, and unwinds it after the session has ended.
    """

    def __init__(
        self, endpoint: Endpoint, lease: Seconds | None, cleanup: contextlib.ExitStack
    ) -> None:
        self.connection = Connection(endpoint)
        self.batches = Batches(self.connection)
        cleanup.callback(self.batches.close)
        cleanup.callback(self.connection.close)
        self.lease = Lease(self.connection, duration("lease", lease), cleanup)
        self.jobs = Jobs(self.connection, self.lease)
        weakref.finalize(self, self.lease.end)
        pool = Pool()
        with contextlib.suppress(errors.Error):  # The caller's own next call meets the same error.
            pool = self.connection.call_patiently("GetPool", GetPoolRequest())
        self.connection.durable = pool.durable
        self.connection.ranks_use_cpu = all(rank.device == "cpu" for rank in pool.ranks)
        # Of all ranks together. They only help to choose when operations are sent.
        self.ranks = len(pool.ranks)
        self.memory_bytes = sum(rank.memory_limit_bytes for rank in pool.ranks) or math.inf
        self.flops_per_second = self.ranks * pool.rates.flops_per_second or math.inf
