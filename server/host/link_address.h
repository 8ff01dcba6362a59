// The addresses at which ranks on other hosts reach the gateway. Debian and others resolve a host's
// own name to loopback, where those ranks cannot.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace tilewise::server {

// The address to bind for `--link-listen`. If it names this host, and that name resolves to
// loopback, it becomes a wildcard.
absl::StatusOr<std::string> CheckLinkAddress(const std::string& address);

// What another host dials to reach a bound address. A wildcard becomes this host's name, or a list
// of its addresses if the name leads to none of them.
std::string DialledAddress(const std::string& address);

}  // namespace tilewise::server
