#include "worker/runtime/placement.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/status_macros.h"

namespace tilewise {
namespace {

// Which of these sizes stay out if the smallest take `room`.
std::vector<bool> LeftOut(const std::vector<int64_t>& sizes, int64_t room) {
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t index) { return sizes[index]; });
  std::vector<bool> out(sizes.size());
  for (const size_t index : order) out[index] = (room -= sizes[index]) < 0;
  return out;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Shard>> Placement::NewShard(const MatrixSpec& spec,
                                                           Stream& first_user) {
  std::unique_lock lock(mutex_);
  const uint64_t now = clock_;
  const bool on_host =
      pool_.overflows() && Shard::BytesOf(spec, pool_, rank_) > Available() - step_workspace_;
  if (on_host) lock.unlock();  // pinning takes long
  ASSIGN_OR_RETURN(std::shared_ptr<Shard> shard,
                   Shard::Allocate(device_, first_user, spec, pool_, rank_, on_host));
  shard->last_use = now;
  return shard;
}

absl::StatusOr<Placement::Shards> Placement::BeginStep(const Shards& inputs,
                                                       std::span<const MatrixSpec> outputs,
                                                       int64_t workspace, bool streamed) {
  const std::lock_guard lock(mutex_);
  step_workspace_ = workspace;
  step_streamed_ = streamed;
  ++clock_;
  std::vector<int64_t> sizes;
  for (const std::shared_ptr<Shard>& input : inputs) sizes.push_back(input->buffer.size());
  for (const MatrixSpec& output : outputs) sizes.push_back(Shard::BytesOf(output, pool_, rank_));
  const std::vector<bool> on_host =
      streamed ? LeftOut(sizes, pool_.memory_bytes - workspace) : std::vector<bool>(sizes.size());

  int64_t arriving = workspace;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const bool input = i < inputs.size();
    if (input) inputs[i]->last_use = clock_;
    if (input && on_host[i]) RETURN_IF_ERROR(Move(*inputs[i], /*to_host=*/true));
    if (!on_host[i] && (!input || inputs[i]->on_host)) arriving += sizes[i];
  }
  if (pool_.overflows()) RETURN_IF_ERROR(MakeRoom(arriving));

  for (size_t i = 0; i < inputs.size(); ++i) RETURN_IF_ERROR(Move(*inputs[i], on_host[i]));
  Shards made;
  for (const MatrixSpec& spec : outputs) {
    const bool overflows = on_host[inputs.size() + made.size()];
    ASSIGN_OR_RETURN(made.emplace_back(),
                     Shard::Allocate(device_, device_.stream(), spec, pool_, rank_, overflows));
    made.back()->last_use = clock_;
  }
  return made;
}

void Placement::EndStep() {
  // Unlike device memory, host memory is freed at once.
  if (std::exchange(step_streamed_, false)) device_.stream().Synchronize().IgnoreError();
  const std::lock_guard lock(mutex_);
  step_workspace_ = 0;
}

absl::Status Placement::MakeRoom(int64_t bytes) {
  if (Available() >= bytes) return absl::OkStatus();
  Shards idle = store_.All();
  std::erase_if(idle,
                [&](const auto& shard) { return shard->on_host || shard->last_use == clock_; });
  std::ranges::sort(idle, {}, [](const auto& shard) { return shard->last_use; });
  for (size_t i = 0; i < idle.size() && Available() < bytes; ++i) {
    RETURN_IF_ERROR(Move(*idle[i], /*to_host=*/true));
  }
  return absl::OkStatus();
}

absl::Status Placement::Move(Shard& shard, bool to_host) {
  if (shard.on_host == to_host) return absl::OkStatus();
  const int64_t bytes = shard.buffer.size();
  ASSIGN_OR_RETURN(Buffer buffer,
                   to_host ? device_.AllocatePinned(bytes) : device_.Allocate(bytes));
  const absl::WriterMutexLock lock(shard.place);
  device_.stream().Copy(shard.buffer.data(), buffer.data(), bytes);
  RETURN_IF_ERROR(device_.stream().Synchronize());
  shard.buffer = std::move(buffer);
  shard.local.data = shard.buffer.data();
  shard.on_host = to_host;
  return absl::OkStatus();
}

}  // namespace tilewise
