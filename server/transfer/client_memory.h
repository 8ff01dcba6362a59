// The memory that one connection of a client on this host shares with the pool.
#pragma once

#include <memory>

#include "core/host/shared_memory.h"
#include "core/wire.h"
#include "server/transfer/transfer.h"
#include "tilewise/v1/local.pb.h"

namespace tilewise::server {

// Answers the client's last message, and waits for its next. A tile without a rectangle is the end.
using NextTile = absl::FunctionRef<absl::StatusOr<v1::LocalTile>()>;

// Ranks on this host map it too, and copy their elements straight to and from it. For a pool with
// other ranks, the gateway relays the elements. Not thread-safe.
class ClientMemory {
 public:
  // The client fills or empties one tile while the ranks work on the other.
  static constexpr int64_t kBytes = 2 * kTileBytes;

  ClientMemory(std::shared_ptr<SharedMemory> memory, TransferSlots& slots)
      : memory_(std::move(memory)), handle_(memory_->handle()), slots_(slots) {}
  ClientMemory(const ClientMemory&) = delete;
  ClientMemory& operator=(const ClientMemory&) = delete;
  ~ClientMemory();

  // Both return the tile's bytes, once it has moved. After an error a rank of a lost pool may still
  // write into the memory, so it must not be used again.
  absl::StatusOr<int64_t> Put(const Resident& matrix, const std::shared_ptr<Upload>& upload,
                              const v1::LocalTile& tile, Call& call);
  absl::StatusOr<int64_t> Get(const Resident& matrix, const v1::LocalTile& tile, Call& call);

 private:
  absl::StatusOr<std::span<std::byte>> Locate(const MatrixSpec& matrix,
                                              const v1::LocalTile& tile) const;
  // Whether all of the pool's ranks have the memory mapped. Asks them if that is not yet known.
  bool MappedBy(const std::shared_ptr<Pool>& pool);
  internal::ClientTile Describe(const v1::LocalTile& tile) const;

  const std::shared_ptr<SharedMemory> memory_;
  const std::string handle_;
  TransferSlots& slots_;
  std::weak_ptr<Pool> asked_;
  bool mapped_ = false;
};

}  // namespace tilewise::server
