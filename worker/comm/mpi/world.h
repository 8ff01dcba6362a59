// The MPI library's lifetime, and blocking agreement for start-up.
#pragma once

#include <mpi.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/comm/mpi/progress.h"

namespace tilewise {

absl::Status MpiStatus(const char* call, int code);

// Such as "Open MPI v5.0.8".
std::string MpiLibrary();

// Owns an MPI communicator. Destroy it outside the MPI lock.
class MpiGroup {
 public:
  explicit MpiGroup(Progress& progress) : progress_(progress) {}
  MpiGroup(const MpiGroup&) = delete;
  ~MpiGroup();

  // Joins the ranks that pass the same color, in world order. All ranks call it together.
  absl::Status Split(int color);
  MPI_Comm handle() const { return handle_; }

 private:
  Progress& progress_;
  MPI_Comm handle_ = MPI_COMM_NULL;
};

// Initializes and finalizes MPI. All ranks make each call together.
class MpiWorld {
 public:
  static absl::StatusOr<std::unique_ptr<MpiWorld>> Start();
  ~MpiWorld();

  int rank() const { return rank_; }
  int size() const { return size_; }
  // The world ranks on this host, ascending.
  const std::vector<int>& neighbors() const { return neighbors_; }
  Progress& progress() { return progress_; }

  // Every rank's bytes.
  absl::StatusOr<std::vector<std::string>> AllGather(std::string_view mine);
  // The error of the lowest rank that has one, on every rank.
  absl::Status Agree(const absl::Status& mine);

 private:
  MpiWorld() = default;
  absl::Status FindRanks();

  int rank_ = 0;
  int size_ = 1;
  std::vector<int> neighbors_;
  Progress progress_;
};

}  // namespace tilewise
