#include "server/auth/peer.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <fstream>
#include <limits>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

namespace tilewise::server {
namespace {

// One end of a TCP connection, in network byte order. An IPv4 address fills the first word.
struct End {
  sa_family_t family = AF_UNSPEC;
  std::array<uint32_t, 4> address{};
  in_port_t port = 0;
};

End EndOf(int connection, int (*name)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  if (name(connection, reinterpret_cast<sockaddr*>(&storage), &size) != 0) return {};
  End end{storage.ss_family};
  if (end.family == AF_INET) {
    const auto& v4 = reinterpret_cast<const sockaddr_in&>(storage);
    end.address[0] = v4.sin_addr.s_addr;
    end.port = v4.sin_port;
  } else if (end.family == AF_INET6) {
    const auto& v6 = reinterpret_cast<const sockaddr_in6&>(storage);
    std::memcpy(end.address.data(), &v6.sin6_addr, sizeof end.address);
    end.port = v6.sin6_port;
  }
  return end;
}

// As /proc/net/tcp writes it, or /proc/net/tcp6, where an IPv4 address is mapped.
std::string ProcText(const End& end, sa_family_t table) {
  const auto [a, b, c, d] = end.address;
  const int port = ntohs(end.port);
  if (table == AF_INET) return absl::StrFormat("%08X:%04X", a, port);
  if (end.family == AF_INET)
    return absl::StrFormat("%016X%08X%08X:%04X", 0, htonl(0xFFFF), a, port);
  return absl::StrFormat("%08X%08X%08X%08X:%04X", a, b, c, d, port);
}

std::optional<uid_t> UnixPeerUid(int connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  // gVisor answers with the credentials of the process that asks.
  if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid == getpid()) {
    return std::nullopt;
  }
  return peer.uid;
}

// In a user namespace, one uid stands for all the accounts that the namespace does not map.
std::optional<uid_t> UidOfUnmappedAccounts() {
  uid_t inside = 0;
  uid_t outside = 0;
  uid_t count = 0;
  if (!(std::ifstream("/proc/self/uid_map") >> inside >> outside >> count) ||
      count == std::numeric_limits<uid_t>::max()) {
    return std::nullopt;
  }
  uid_t overflow = 0;
  return std::ifstream("/proc/sys/kernel/overflowuid") >> overflow ? overflow : 65534;
}

}  // namespace

std::optional<uid_t> PeerUidFromSockDiag(int connection) {
  const End ours = EndOf(connection, getsockname);
  const End theirs = EndOf(connection, getpeername);
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
               {.sdiag_family = static_cast<uint8_t>(theirs.family),
                .sdiag_protocol = IPPROTO_TCP,
                .idiag_states = 1 << TCP_ESTABLISHED,
                .id = {.idiag_sport = theirs.port,
                       .idiag_dport = ours.port,
                       .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  std::memcpy(request.body.id.idiag_src, theirs.address.data(), sizeof theirs.address);
  std::memcpy(request.body.id.idiag_dst, ours.address.data(), sizeof ours.address);

  const int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  if (kernel < 0) return std::nullopt;
  const absl::Cleanup closer = [kernel] { close(kernel); };
  struct {
    nlmsghdr header;
    inet_diag_msg body;
  } answer{};
  // The kernel has answered by the time that `send` returns. A closed socket has no inode and
  // claims uid 0, and with no connection to find, the lookup settles for a listener.
  if (send(kernel, &request, sizeof request, 0) != sizeof request ||
      recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer ||
      answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY ||
      answer.body.idiag_state != TCP_ESTABLISHED || answer.body.idiag_inode == 0) {
    return std::nullopt;
  }
  return answer.body.idiag_uid;
}

std::optional<uid_t> PeerUidFromProc(int connection) {
  enum Column : uint8_t { kLocal = 1, kRemote = 2, kState = 3, kUid = 7, kInode = 9 };
  constexpr std::string_view kEstablished = "01";
  const End ours = EndOf(connection, getsockname);
  const End theirs = EndOf(connection, getpeername);
  for (const sa_family_t family : {AF_INET6, AF_INET}) {
    if (family == AF_INET && theirs.family != AF_INET) break;
    const std::string local = ProcText(theirs, family);
    const std::string remote = ProcText(ours, family);
    std::ifstream table(family == AF_INET ? "/proc/net/tcp" : "/proc/net/tcp6");
    for (std::string line; std::getline(table, line);) {
      const std::vector<std::string_view> row = absl::StrSplit(line, ' ', absl::SkipEmpty());
      if (uid_t uid = 0; row.size() > kInode && row[kLocal] == local && row[kRemote] == remote &&
                         row[kState] == kEstablished && row[kInode] != "0" &&
                         absl::SimpleAtoi(row[kUid], &uid)) {
        return uid;
      }
    }
  }
  return std::nullopt;
}

std::optional<uid_t> PeerUid(int connection) {
  static const std::optional<uid_t> unmapped = UidOfUnmappedAccounts();
  std::optional<uid_t> uid;
  if (EndOf(connection, getsockname).family == AF_UNIX) {
    uid = UnixPeerUid(connection);
  } else {
    uid = PeerUidFromSockDiag(connection);
    if (!uid) uid = PeerUidFromProc(connection);
    // After a reset, the peer's port may have passed to another account's socket.
    if (EndOf(connection, getpeername).family == AF_UNSPEC) return std::nullopt;
  }
  return uid == unmapped ? std::nullopt : uid;
}

}  // namespace tilewise::server
