// Moves matrices between the ranks and their files.
#pragma once

#include <memory>
#include <string>

#include "server/store/lineage.h"
#include "server/store/parts.h"
#include "server/transfer/transfer_slots.h"

namespace tilewise::server {

// Methods need the gateway's mutex, and fail once `pool` is lost.
class MatrixMover {
 public:
  MatrixMover(const GatewayParts& parts, Lineage& lineage, std::string folder)
      : parts_(parts), lineage_(lineage), folder_(std::move(folder)) {}

  // Gives a matrix of a granted claim its file, unless it has one. `write_back` is for a file that
  // will be synced.
  absl::Status Save(Lock& lock, Matrix& matrix, const std::shared_ptr<Pool>& pool, bool write_back);
  // For a matrix whose memory has been reserved.
  absl::Status Load(Lock& lock, Matrix& matrix, const std::shared_ptr<Pool>& pool);
  // Makes the file of a pinned, saved matrix survive a power cut. Needs no pool.
  absl::Status Sync(Lock& lock, Matrix& matrix);

 private:
  const GatewayParts& parts_;
  Lineage& lineage_;
  const std::string folder_;
  TransferSlots slots_;
};

}  // namespace tilewise::server
