// Decides which of a rank's shards are on its device and which have overflowed into host memory.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/runtime/shard_store.h"

namespace tilewise {

// Unless the pool overflows, every shard is on the device. Each rank decides alone: an algorithm
// works wherever its matrices are. Thread-safe, with one step at a time.
class Placement {
 public:
  using Shards = std::vector<std::shared_ptr<Shard>>;

  Placement(Device& device, const PoolShape& pool, int rank, const ShardStore& store)
      : device_(device), pool_(pool), rank_(rank), store_(store) {}

  // For an upload, which takes only memory that is free and that the running step will not need.
  absl::StatusOr<std::shared_ptr<Shard>> NewShard(const MatrixSpec& spec, Stream& first_user);

  // Brings a step's inputs to the device, makes its outputs there and frees its workspace, by
  // moving the longest idle shards away. Of a `streamed` step only the smallest matrices that fit
  // come.
  absl::StatusOr<Shards> BeginStep(const Shards& inputs, std::span<const MatrixSpec> outputs,
                                   int64_t workspace, bool streamed);
  // Call it before the step's shards are dropped.
  void EndStep();

 private:
  int64_t Available() const { return pool_.memory_bytes - device_.memory().in_use; }
  absl::Status MakeRoom(int64_t bytes);
  absl::Status Move(Shard& shard, bool to_host);

  Device& device_;
  const PoolShape& pool_;
  const int rank_;
  const ShardStore& store_;
  std::mutex mutex_;
  int64_t step_workspace_ = 0;
  bool step_streamed_ = false;  // only the running step uses it
  uint64_t clock_ = 0;  // shards that were last used at this time belong to the running step
};

}  // namespace tilewise
