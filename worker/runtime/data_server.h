// Carries out the commands of one data stream.
#pragma once

#include <memory>

#include "tilewise/internal/link.pb.h"
#include "worker/runtime/block_copier.h"
#include "worker/runtime/client_memories.h"
#include "worker/runtime/rank_state.h"

namespace tilewise {

// Works on a device stream of its own, so that transfers never queue behind a step. Used by one
// thread.
class DataServer {
 public:
  DataServer(RankState& rank, ClientMemories& clients, std::unique_ptr<Stream> stream)
      : rank_(rank),
        clients_(clients),
        stream_(std::move(stream)),
        copier_(rank.device, *stream_) {}

  internal::DataRequest Serve(const internal::DataResponse& command);
  // Not OK once the device has failed.
  absl::Status status() const { return stream_->status(); }

 private:
  absl::Status Allocate(uint64_t id, const v1::MatrixSpec& message);
  absl::StatusOr<std::shared_ptr<Shard>> NewShard(const MatrixSpec& spec);
  absl::Status Put(uint64_t id, const internal::Piece& piece, const absl::Cord& data);
  absl::Status Get(uint64_t id, const internal::Piece& piece, internal::DataRequest& answer);
  absl::Status PutFromClient(uint64_t id, const internal::ClientTile& tile);
  absl::Status GetToClient(uint64_t id, const internal::ClientTile& tile);

  absl::Status Store(const Shard& shard, const void* host, Order order, View to);
  absl::Status Fetch(const Shard& shard, ConstView from, Order order, void* host);
  absl::StatusOr<std::byte*> Mailbox(const internal::Piece& piece, int64_t bytes) const;
  // Pinned memory for a packed piece, until the next call.
  absl::StatusOr<std::byte*> Staging(int64_t bytes);

  RankState& rank_;
  ClientMemories& clients_;
  const std::unique_ptr<Stream> stream_;
  BlockCopier copier_;
  Buffer staging_;
};

}  // namespace tilewise
