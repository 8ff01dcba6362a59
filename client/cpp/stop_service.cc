// Stops a service. It opens no session, which would outlast the service in its state directory.
#include <fstream>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "client/cpp/internal/session_state.h"
#include "client/cpp/session.h"

namespace tilewise {
namespace {

// Unfinished jobs get 10 s of it.
constexpr absl::Duration kStopTimeout = absl::Seconds(30);
constexpr absl::Duration kExitTimeout = absl::Seconds(10);
constexpr absl::Duration kPollPeriod = absl::Milliseconds(20);

// The kernel keeps 15 bytes of a program's name, and Z marks a process that has ended.
bool GatewayRunsHere(int pid) {
  std::string line;
  std::getline(std::ifstream(absl::StrCat("/proc/", pid, "/stat")), line);
  return absl::StrContains(line, "(tilewise-gatewa) ") && !absl::StrContains(line, ") Z ");
}

}  // namespace

absl::Status StopService(const std::string& address, const SessionOptions& options) {
  RETURN_IF_ERROR(internal::ClaimProcess());
  ASSIGN_OR_RETURN(const internal::Endpoint endpoint,
                   internal::ResolveEndpoint(address, options.credentials));
  const auto transport = internal::Transport::Create(endpoint, /*connections=*/1);
  const auto describe = [&](absl::Duration timeout) -> absl::StatusOr<v1::Pool> {
    ASSIGN_OR_RETURN(const absl::Cord pool,
                     transport->Call("GetPool", {}, {options.stop, timeout}));
    return internal::Parse<v1::Pool>(pool);
  };
  const absl::StatusOr<v1::Pool> pool = describe(options.connect_timeout);
  RETURN_IF_ERROR(internal::ExplainFirstCall(address, pool.status()));

  absl::Time deadline = absl::Now() + kStopTimeout;
  absl::Status status = transport->Call("StopService", {}, {options.stop, kStopTimeout}).status();
  for (; status.ok(); absl::SleepFor(kPollPeriod)) {
    status = describe(deadline - absl::Now()).status();
    if (absl::IsResourceExhausted(status)) status = absl::OkStatus();  // it is busy, and so there
  }
  if (absl::IsDeadlineExceeded(status)) {
    return absl::DeadlineExceededError(absl::StrCat(
        address, " has not stopped after ", absl::FormatDuration(kStopTimeout),
        "; its gateway is process ", pool->gateway_pid(), " on its host, and can be killed"));
  }
  if (!absl::IsUnavailable(status)) return status;

  // The gateway closes its address a moment before it lets go of its state directory.
  deadline = absl::Now() + kExitTimeout;
  while (endpoint.on_this_host && GatewayRunsHere(pool->gateway_pid()) && absl::Now() < deadline) {
    absl::SleepFor(kPollPeriod);
  }
  return absl::OkStatus();
}

}  // namespace tilewise
