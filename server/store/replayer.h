// Restores results that have no file, by running their steps again.
#pragma once

#include <memory>
#include <vector>

#include "server/store/lineage.h"
#include "server/store/parts.h"

namespace tilewise::server {

// Serves one claim, on the thread of `Residency` and under the gateway's mutex. Fails once the pool
// is lost.
class Replayer {
 public:
  Replayer(const GatewayParts& parts, Lineage& lineage, Lock& lock, std::shared_ptr<Pool> pool)
      : catalogue_(parts.catalogue),
        residency_(parts.residency),
        lineage_(lineage),
        lock_(lock),
        pool_(std::move(pool)) {}

  // Leaves each matrix on the ranks or in its file.
  absl::Status Recompute(const std::vector<Matrix*>& matrices);

 private:
  absl::Status Replay(Recipe& recipe);
  absl::Status RepeatPushes(Matrix& history);

  Catalogue& catalogue_;
  Residency& residency_;
  Lineage& lineage_;
  Lock& lock_;
  const std::shared_ptr<Pool> pool_;
};

}  // namespace tilewise::server
