#include "client/cpp/internal/local_channels.h"

#include <cstdlib>
#include <string_view>

#include "absl/time/clock.h"
#include "client/cpp/internal/local_channel.h"
#include "client/cpp/internal/process.h"
#include "client/cpp/internal/transport.h"

namespace tilewise::internal {
namespace {

// A smaller transfer would not repay the opening of a channel.
constexpr int64_t kMinBytes = 256 << 10;
constexpr absl::Duration kPauseAfterRefusal = absl::Minutes(1);

bool IsSwitchedOff() {
  const char* const setting = std::getenv("TILEWISE_SHARED_MEMORY");
  return setting != nullptr && std::string_view(setting) == "0";
}

}  // namespace

LocalChannels::LocalChannels(Transport& transport, std::string token, std::stop_token stop)
    : transport_(transport),
      token_(std::move(token)),
      stop_(std::move(stop)),
      next_try_(IsSwitchedOff() ? absl::InfiniteFuture() : absl::InfinitePast()) {}

LocalChannels::~LocalChannels() = default;

std::optional<absl::Status> LocalChannels::Use(
    int64_t bytes, absl::FunctionRef<absl::Status(LocalChannel&)> transfer) {
  if (bytes < kMinBytes || InForkedChild()) return std::nullopt;
  std::unique_ptr<LocalChannel> channel = Take();
  if (!channel) return std::nullopt;
  absl::Status status = transfer(*channel);
  const std::scoped_lock lock(mutex_);
  if (status.ok() && !stop_.stop_requested()) idle_.push_back({std::move(channel), absl::Now()});
  return status;
}

void LocalChannels::CloseIdle(absl::Duration time) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(idle_, [&](const Idle& idle) { return absl::Now() - idle.since >= time; });
}

std::unique_ptr<LocalChannel> LocalChannels::Take() {
  std::unique_lock lock(mutex_);
  while (!idle_.empty()) {
    std::unique_ptr<LocalChannel> channel = std::move(idle_.back().channel);
    idle_.pop_back();
    if (!channel->Ended()) return channel;
  }
  if (absl::Now() < next_try_) return nullptr;
  lock.unlock();
  const auto ask = [this] {
    return transport_.Call("/tilewise.v1.LocalService/GetLocalSocket", {}, {stop_});
  };
  const absl::StatusOr<absl::Cord> response = ask();  // it changes when the service restarts
  if (absl::IsUnavailable(response.status())) return nullptr;
  if (v1::LocalSocket address; response.ok() && address.ParseFromString(*response)) {
    const auto probe = [ask] { return ask().status(); };
    if (auto channel = LocalChannel::Open(address, token_, stop_, probe)) return channel;
  }
  lock.lock();
  next_try_ = absl::Now() + kPauseAfterRefusal;
  return nullptr;
}

}  // namespace tilewise::internal
