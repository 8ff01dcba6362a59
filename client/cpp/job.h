// A handle on a submitted list of steps.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/matrix.h"

namespace tilewise {

namespace internal {
class SessionState;
}

// Immutable and thread-safe. It holds the job's kept outputs; dropping it does not cancel the job.
class Job {
 public:
  uint64_t id() const { return info_.id; }
  // The job as it was when the call that gave this handle returned.
  const JobInfo& info() const { return info_; }
  // A kept output, which may still be pending.
  absl::StatusOr<Matrix> Output(int step, int output = 0) const;

  // The job as it is now.
  absl::StatusOr<JobInfo> Poll() const;
  // Returns the job once it has succeeded, or else its error. DEADLINE_EXCEEDED leaves it running.
  absl::StatusOr<JobInfo> Wait(absl::Duration timeout = absl::InfiniteDuration()) const;
  // Does nothing to a job that is done.
  absl::Status Cancel() const;

 private:
  friend struct internal::Access;

  Job(std::shared_ptr<internal::SessionState> session, JobInfo info);

  std::shared_ptr<internal::SessionState> session_;
  JobInfo info_;
  std::vector<std::vector<std::optional<Matrix>>> outputs_;
};

struct RunResult {
  Job job;
  // Column-major, in the order of their steps and positions.
  std::vector<HostMatrix> downloads;
};

}  // namespace tilewise
