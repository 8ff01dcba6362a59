"""The lowest layer: connections, leases, jobs and streams of tiles. It knows matrices by id.

No other layer imports gRPC.
"""

from tilewise._transport import fork  # noqa: F401 (it must be the first to import gRPC)
