// Which account is at the other end of a connection within this host.
#pragma once

#include <sys/types.h>

#include <optional>

namespace tilewise::server {

// The uid that made the other end of a Unix or loopback TCP connection. Nothing if the kernel does
// not say, or if a TCP peer has closed its socket.
std::optional<uid_t> PeerUid(int connection);

// The two sources for TCP. The first takes microseconds; the second is for kernels that lack it.
std::optional<uid_t> PeerUidFromSockDiag(int connection);
std::optional<uid_t> PeerUidFromProc(int connection);

}  // namespace tilewise::server
