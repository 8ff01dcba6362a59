#include "worker/gpu_transport.h"

#include <cstdlib>
#include <future>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

using Opened = absl::StatusOr<std::unique_ptr<Transport>>;

constexpr auto kTick = std::chrono::milliseconds(100);
constexpr auto kAbortGrace = std::chrono::seconds(2);

// Counts in ticks, so that time for which the process is suspended does not count.
class Countdown {
 public:
  explicit Countdown(std::chrono::seconds patience) : patience_(patience) {}

  absl::Status Tick() {
    waited_ += kTick;
    if (waited_ < patience_) return absl::OkStatus();
    return absl::DeadlineExceededError(absl::StrCat("it did not connect the ranks within ",
                                                    patience_.count(),
                                                    " s, which is half of --start-timeout"));
  }

 private:
  const std::chrono::seconds patience_;
  std::chrono::milliseconds waited_{};
};

// RCCL reads the same variables.
void ConfigureNccl(const MpiWorld& world, bool gpus_are_shared) {
  // NCCL lets ranks share a GPU only if it takes them for different hosts.
  if (gpus_are_shared) {
    setenv("NCCL_HOSTID", absl::StrCat("tilewise-", world.rank()).c_str(), /*overwrite=*/1);
  }
  if (std::ssize(world.neighbors()) < world.size()) return;
  // Even on one host, it would listen on an outside interface, and report its state to any account.
  setenv("NCCL_SOCKET_IFNAME", "lo", /*overwrite=*/1);
  setenv("NCCL_RAS_ENABLE", "0", /*overwrite=*/1);
  unsetenv("NCCL_COMM_ID");
}

// Nothing can interrupt a call of the library, so a thread that hangs in one is left behind.
template <typename Work>
auto Detach(Work work) {
  std::packaged_task task(std::move(work));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

Opened AwaitOpening(std::future<Opened> opened, Countdown& countdown) {
  while (opened.wait_for(kTick) != std::future_status::ready) RETURN_IF_ERROR(countdown.Tick());
  return opened.get();
}

// `transport` becomes null if it is left behind too.
absl::Status WarmInTime(std::unique_ptr<Transport>& transport, Device& device, Grid grid, int rank,
                        Countdown& countdown) {
  std::future<absl::Status> warmed = Detach(
      [used = transport.get(), &device, grid, rank] { return Warm(*used, device, grid, rank); });
  absl::Status fault;
  while (fault.ok()) {
    if (warmed.wait_for(kTick) == std::future_status::ready) return warmed.get();
    fault = transport->AsyncError();
    fault.Update(countdown.Tick());
  }
  transport->Abort();
  if (warmed.wait_for(kAbortGrace) != std::future_status::ready) std::ignore = transport.release();
  return fault;
}

// A rank that only waited in vain has less to tell than one that met an error.
absl::Status AgreeOnCause(MpiWorld& world, const absl::Status& mine) {
  RETURN_IF_ERROR(world.Agree(absl::IsDeadlineExceeded(mine) ? absl::OkStatus() : mine));
  return world.Agree(mine);
}

}  // namespace

Opened StartGpuTransport(const GpuPlugin& plugin, MpiWorld& world, Device& device, Grid grid,
                         bool gpus_are_shared, std::chrono::seconds patience) {
  ConfigureNccl(world, gpus_are_shared);
  const int rank = world.rank();
  const absl::StatusOr<std::string> mine = rank == 0 ? plugin.NewTransportToken() : std::string();
  RETURN_IF_ERROR(world.Agree(mine.status()));
  ASSIGN_OR_RETURN(const std::vector<std::string> tokens, world.AllGather(*mine));

  Countdown countdown(patience);
  Opened transport = AwaitOpening(Detach([&plugin, &device, grid, rank, token = tokens.front()] {
                                    return plugin.OpenTransport(device, grid, rank, token);
                                  }),
                                  countdown);
  absl::Status started = AgreeOnCause(world, transport.status());
  if (started.ok()) {
    started = AgreeOnCause(world, WarmInTime(*transport, device, grid, rank, countdown));
  }
  if (started.ok()) return transport;
  if (transport.ok() && *transport) (*transport)->Abort();
  return started;
}

}  // namespace tilewise
