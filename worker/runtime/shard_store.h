// This rank's parts of the pool's matrices.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "core/cyclic/history.h"
#include "worker/device/device.h"
#include "worker/linalg/matrix.h"

namespace tilewise {

// What a triangular step has found out about its matrix, which later steps need not find again.
struct KnownTriangle {
  std::string question;
  Uplo uplo;
};

struct Shard {
  static int64_t BytesOf(const MatrixSpec& spec, const PoolShape& pool, int rank);
  // Uninitialized, and ready for `first_user`.
  static absl::StatusOr<std::shared_ptr<Shard>> Allocate(Device& device, Stream& first_user,
                                                         const MatrixSpec& spec,
                                                         const PoolShape& pool, int rank,
                                                         bool on_host = false);

  // `pool` may differ from the one it was allocated for only if the matrix is replicated.
  DistView view(const PoolShape& pool, int rank) const {
    return {pool.Distribute(spec), rank, local};
  }

  MatrixSpec spec;
  Buffer buffer;
  View local;
  // Only for a history, whose buffer is laid out as in HistorySizes. Used by the running step.
  HistoryState history;
  // The newest last. Used by the running step.
  std::vector<KnownTriangle> triangles;
  // `buffer` is pinned host memory.
  bool on_host = false;
  uint64_t last_use = 0;  // on Placement's clock
  // Shared by transfers, which thus keep Placement from moving the shard under them.
  absl::Mutex place;
};

// Thread-safe. An erased shard lives on until its last user drops it.
class ShardStore {
 public:
  void Insert(uint64_t id, std::shared_ptr<Shard> shard);
  // ABORTED if there is none: the gateway names only matrices that exist or that a step was to
  // make.
  absl::StatusOr<std::shared_ptr<Shard>> Find(uint64_t id) const;
  void Erase(uint64_t id);
  std::vector<std::shared_ptr<Shard>> All() const;

 private:
  mutable std::mutex mutex_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<Shard>> shards_;
};

}  // namespace tilewise
