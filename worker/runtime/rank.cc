#include "worker/runtime/rank.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/host/shared_memory.h"
#include "core/link/link.h"
#include "core/link/profile.h"
#include "core/status_macros.h"
#include "core/wire.h"
#include "worker/device/conformance/self_test.h"
#include "worker/runtime/data_server.h"
#include "worker/runtime/group_queue.h"
#include "worker/runtime/rates.h"
#include "worker/runtime/run_group.h"

namespace tilewise {
namespace {

// A GPU keeps this much of its limit for transposing the tiles of its data streams.
constexpr int64_t kTransferReserveBytes = 128 << 20;

// The pool fails as a unit: the launcher ends the other ranks, and the gateway starts new ones.
[[noreturn]] void Die(int rank, std::string_view cause) {
  std::cerr << absl::StrCat("tilewise-rank ", rank, ": ", cause, "\n");
  std::_Exit(EXIT_FAILURE);
}

absl::StatusOr<std::unique_ptr<Device>> OpenTested(Backend& backend, const DeviceOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<Device> device, backend.OpenDevice(options));
  RETURN_IF_ERROR(conformance::SelfTest(*device));
  return device;
}

v1::Rank Describe(const Backend& backend, const Device& device) {
  v1::Rank rank;
  rank.set_device(device.info().kind);
  rank.set_device_name(device.info().name);
  rank.set_device_id(device.info().id);
  rank.set_driver(device.info().driver);
  rank.mutable_libraries()->Add(device.info().libraries.begin(), device.info().libraries.end());
  rank.set_threads(device.info().threads);
  rank.set_cores(Backend::cores());
  const int64_t limit = device.memory().limit;
  const int64_t reserve = device.host_accessible() ? 0 : std::min(kTransferReserveBytes, limit / 4);
  rank.set_memory_limit_bytes(limit - reserve);
  if (!device.host_accessible()) rank.set_host_memory_limit_bytes(backend.HostMemoryShare());
  return rank;
}

internal::ControlRequest Hello(const Backend& backend,
                               const absl::StatusOr<std::unique_ptr<Device>>& device) {
  internal::ControlRequest message;
  internal::Hello& hello = *message.mutable_hello();
  if (device.ok()) {
    *hello.mutable_rank() = Describe(backend, **device);
    *hello.mutable_profile() = ToProto((*device)->profile());
  } else {
    *hello.mutable_error() = ToProto(device.status());
  }
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  hello.mutable_rank()->set_host(host.data());
  hello.mutable_rank()->set_rank(backend.rank());
  hello.mutable_rank()->set_pid(getpid());
  hello.set_world_size(backend.size());
  hello.set_version(kVersion);
  hello.mutable_warnings()->Add(backend.warnings().begin(), backend.warnings().end());
  return message;
}

// Waits for the gateway to hang up, so that it reads the cause before it sees the launcher exit.
absl::Status GiveUp(ControlStream& control, const absl::Status& cause) {
  for (internal::ControlResponse ignored; control.Read(ignored);) {
  }
  return cause;
}

void ServeData(RankState& rank, ClientMemories& clients, const LinkAddress& address) {
  absl::StatusOr<std::unique_ptr<Stream>> stream = rank.device.NewStream();
  if (!stream.ok()) Die(address.rank, stream.status().message());
  DataServer server(rank, clients, *std::move(stream));
  const absl::StatusOr<std::unique_ptr<DataStream>> opened = OpenDataStream(address);
  if (!opened.ok()) Die(address.rank, opened.status().message());
  DataStream& link = **opened;
  for (internal::DataResponse command; link.Read(command) && link.Write(server.Serve(command));) {
    if (!server.status().ok()) Die(address.rank, server.status().message());
  }
}

// Also the watchdog: the step's thread may be stuck in a collective, and so unable to report.
void SendHeartbeats(RankState& rank, GroupQueue& groups, ControlStream& control) {
  absl::Status fault;
  internal::ControlRequest message;
  do {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    // By now the gateway has read the cause, and should have ended the pool.
    if (!fault.ok()) Die(rank.communicator.rank(), fault.message());
    fault = rank.device.stream().status();
    fault.Update(rank.communicator.AsyncError());
    fault.Update(groups.CheckForHang());
    internal::Heartbeat& beat = *message.mutable_heartbeat();
    beat.Clear();
    beat.set_memory_used_bytes(rank.device.memory().in_use);
    groups.Describe(beat);
    if (!fault.ok()) *beat.mutable_fatal_error() = ToProto(fault);
  } while (control.Write(message));
}

void Obey(const internal::ControlResponse& command, RankState& rank, GroupQueue& groups) {
  if (command.has_run_group()) groups.Push(command.run_group());
  if (command.has_cancel_group()) groups.Cancel(command.cancel_group().sequence());
  for (const uint64_t id : command.free().ids()) rank.shards.Erase(id);
}

// `channel_memory` is null on another host than the gateway's.
[[noreturn]] void Serve(RankState& rank, ControlStream& control, std::byte* channel_memory,
                        const LinkAddress& address, int data_streams, bool launched) {
  std::unique_ptr<SharedChannel> channel;
  const auto answer = [&](internal::GroupDone done) {
    internal::ControlRequest message;
    const bool fatal = done.has_fatal_error();
    *message.mutable_group_done() = std::move(done);
    if (channel && !fatal) return channel->Send(message.SerializeAsString());
    control.Write(message);
    if (fatal) Die(address.rank, message.group_done().fatal_error().message());
  };
  GroupQueue groups(std::bind_front(RunGroup, std::ref(rank)), answer);
  if (channel_memory != nullptr) {
    channel =
        std::make_unique<SharedChannel>(channel_memory, /*end=*/1, [&](std::string_view bytes) {
          internal::ControlResponse command;
          if (!command.ParseFromString(bytes)) Die(address.rank, "a command is malformed");
          Obey(command, rank, groups);
        });
  }
  ClientMemories clients(rank.device);
  for (int i = 0; i < data_streams; ++i) {
    std::thread([&] { ServeData(rank, clients, address); }).detach();
  }
  std::thread([&] { SendHeartbeats(rank, groups, control); }).detach();
  std::thread([&] {
    if (const absl::Status lost = WatchGatewayHost(address); !lost.ok()) {
      Die(address.rank, lost.message());
    }
  }).detach();
  std::thread([&] { groups.Drain(channel.get(), SpinTime(rank.pool.device.own_memory)); }).detach();
  for (internal::ControlResponse command; control.Read(command);) Obey(command, rank, groups);
  // A gateway reports the loss of the ranks that it launched. Others' starters need to be told.
  if (const absl::Status end = launched ? absl::OkStatus() : control.Finish(); !end.ok()) {
    Die(address.rank, absl::StrCat("the pool has ended: ", end.message()));
  }
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace

absl::Status RunRank(RankOptions options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Backend> backend, Backend::Start());
  options.link.rank = backend->rank();
  const absl::StatusOr<std::unique_ptr<Device>> device = OpenTested(*backend, options.device);
  const bool launched = !options.link.pool.empty();
  const absl::StatusOr<std::unique_ptr<ControlStream>> opened = OpenControlStream(options.link);
  if (!opened.ok()) Die(backend->rank(), opened.status().message());
  ControlStream* const control = opened->get();
  control->Write(Hello(*backend, device));
  if (!device.ok()) return GiveUp(*control, device.status());

  internal::ControlResponse first;
  if (!control->Read(first)) {
    Die(backend->rank(), absl::StrCat("the gateway at ", options.link.gateway,
                                      " did not take this rank: ", control->Finish().message()));
  }
  const internal::Configure& settings = first.configure();
  const PoolShape pool{{settings.grid_rows(), settings.grid_cols()},
                       settings.block_size(),
                       FromProto(settings.profile()),
                       settings.memory_bytes(),
                       settings.host_memory_bytes()};
  if (pool.overflows()) (*device)->KeepPinned(pool.host_memory_bytes);
  // The other half is for the rest of the start, and for MPI if NCCL hangs.
  options.communicator.patience = (options.link.patience + std::chrono::seconds(1)) / 2;
  const auto communicator = backend->OpenCommunicator(**device, pool.grid, options.communicator);
  // Pinned, so that a GPU copies straight to and from the gateway's mailboxes.
  const auto shared = SharedMemory::Open(settings.shared_memory());
  const absl::StatusOr<Buffer> mailboxes =
      shared.ok()
          ? (*device)->RegisterHost((*shared)->bytes().data(), std::ssize((*shared)->bytes()))
          : shared.status();
  const auto channels = SharedMemory::Open(settings.channels());
  internal::ControlRequest ready;
  ready.mutable_ready()->set_has_channel(channels.ok());
  ready.mutable_ready()->set_shares_memory(mailboxes.ok());
  ready.mutable_ready()->mutable_warnings()->Add(backend->warnings().begin(),
                                                 backend->warnings().end());
  ready.mutable_ready()->mutable_libraries()->Add(backend->libraries().begin(),
                                                  backend->libraries().end());
  const absl::StatusOr<Rates> rates = communicator.ok()
                                          ? MeasureRates(**device, **communicator, pool.device)
                                          : communicator.status();
  if (rates.ok()) {
    *ready.mutable_ready()->mutable_rates() = ToProto(*rates);
    ready.mutable_ready()->set_communicator((*communicator)->name());
  } else {
    *ready.mutable_ready()->mutable_error() = ToProto(rates.status());
  }
  control->Write(ready);
  if (!rates.ok()) return GiveUp(*control, rates.status());

  RankState rank{**device, **communicator, pool, settings.data_root()};
  rank.pool.rates = *rates;
  if (mailboxes.ok()) rank.mailboxes = (*shared)->bytes();
  std::byte* const channel =
      channels.ok() ? &(*channels)->bytes()[backend->rank() * SharedChannel::kBytes] : nullptr;
  Serve(rank, *control, channel, options.link, settings.data_streams(), launched);
}

}  // namespace tilewise
