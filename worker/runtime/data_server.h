// Carries out the commands of one data stream.
#pragma once

#include <memory>

#include "tilewise/internal/link.pb.h"
#include "worker/runtime/block_copier.h"
#include "worker/runtime/rank_state.h"

namespace tilewise {

// Works on a device stream of its own, so that transfers never queue behind a step. Used by one
// thread.
class DataServer {
 public:
  DataServer(RankState& rank, std::unique_ptr<Stream> stream)
      : rank_(rank), stream_(std::move(stream)), copier_(rank.device, *stream_) {}

  internal::DataRequest Serve(const internal::DataResponse& command);
  // Not OK once the device has failed.
  absl::Status status() const { return stream_->status(); }

 private:
  absl::Status Allocate(uint64_t id, const v1::MatrixSpec& message);
  absl::StatusOr<std::shared_ptr<Shard>> NewShard(const MatrixSpec& spec);
  absl::Status Put(uint64_t id, const internal::Piece& piece, const absl::Cord& data);
  absl::Status Get(uint64_t id, const internal::Piece& piece, internal::DataRequest& answer);

  absl::Status Store(const Shard& shard, const void* host, Order order, View to);
  absl::Status Fetch(const Shard& shard, ConstView from, Order order, void* host);
  absl::StatusOr<std::byte*> Mailbox(const internal::Piece& piece, int64_t bytes) const;

  RankState& rank_;
  const std::unique_ptr<Stream> stream_;
  BlockCopier copier_;
  Buffer received_;
};

}  // namespace tilewise
