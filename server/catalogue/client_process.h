// Tells whether a client's process still lives on this host.
#pragma once

#include <string>

#include "tilewise/v1/service.pb.h"

namespace tilewise::server {

// The same on one host until it restarts. Empty if the kernel does not tell.
const std::string& BootId();

// True also while it is stopped. False for a process on another host or in another container.
bool IsAlive(const v1::ClientProcess& process);

}  // namespace tilewise::server
