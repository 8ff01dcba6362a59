// Turns Ctrl-C, SIGTERM and SIGHUP into a stop request, so that a command can clean up.
#pragma once

#include <stop_token>

namespace tilewise::cli {

// Call it before any other thread starts. A second signal ends the process at once, and so does a
// command that is still running 15 seconds after the first.
void WatchForInterrupts();

std::stop_token InterruptToken();

// If a signal has come, ends the process by it, which tells a calling shell to stop too.
void EndIfInterrupted();

// From now on a signal only requests a stop. Until then there is nothing to clean up, and a signal
// ends the process at once.
void CleanUpOnInterrupt();

}  // namespace tilewise::cli
