#include "server/host/link_address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <array>
#include <string_view>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/status_macros.h"
#include "server/host/host.h"

namespace tilewise::server {
namespace {

std::string Numeric(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return address->sa_family == AF_INET6 ? absl::StrCat("[", text.data(), "]") : text.data();
}

bool ResolvesBeyondLoopback(const std::string& name) {
  addrinfo* found = nullptr;
  if (getaddrinfo(name.c_str(), nullptr, nullptr, &found) != 0) return false;
  const absl::Cleanup release = [&] { freeaddrinfo(found); };
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    if (!IsLocalAddress(Numeric(each->ai_addr, each->ai_addrlen) + ":0")) return true;
  }
  return false;
}

std::vector<std::string> OutsideAddresses(std::string_view port) {
  ifaddrs* found = nullptr;
  if (getifaddrs(&found) != 0) return {};
  std::vector<std::string> addresses;
  for (const ifaddrs* each = found; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != AF_INET) continue;
    if ((each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) continue;
    addresses.push_back(absl::StrCat(Numeric(each->ifa_addr, sizeof(sockaddr_in)), port));
  }
  freeifaddrs(found);
  return addresses;
}

std::string FirstLabel(const std::string& name) { return name.substr(0, name.find('.')); }

}  // namespace

absl::StatusOr<std::string> CheckLinkAddress(const std::string& address) {
  ASSIGN_OR_RETURN(std::string checked, CheckTcpAddress("--link-listen", address));
  const size_t colon = checked.rfind(':');
  const std::string host = checked.substr(0, colon);
  const bool names_this_host =
      FirstLabel(host) == FirstLabel(HostName()) && FirstLabel(host) != "localhost";
  if (!names_this_host || ResolvesBeyondLoopback(host)) return checked;
  return "0.0.0.0" + checked.substr(colon);
}

std::string DialledAddress(const std::string& address) {
  if (!address.starts_with("0.0.0.0:") && !address.starts_with("[::]:")) return address;
  const std::string port = address.substr(address.rfind(':'));
  if (ResolvesBeyondLoopback(HostName())) return HostName() + port;
  const std::vector<std::string> addresses = OutsideAddresses(port);
  if (addresses.empty()) return "127.0.0.1" + port;
  // gRPC takes the first of these that answers.
  return "ipv4:" + absl::StrJoin(addresses, ",");
}

}  // namespace tilewise::server
