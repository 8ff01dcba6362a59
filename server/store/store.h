// Where the gateway keeps what it has acknowledged, and what does not fit in memory.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "server/base/mutex.h"
#include "server/catalogue/sessions.h"
#include "server/jobs/job.h"
#include "server/pool/pool.h"
#include "server/store/matrix_file.h"

namespace tilewise::server {

// This class is the scratch store, which keeps nothing. `DurableStore` overrides it to keep a state
// directory. Methods need the gateway's mutex, except as noted.
class Store {
 public:
  // Waits on a call's behalf until the predicate holds, or fails when the call ends.
  using Waiter = absl::FunctionRef<absl::Status(absl::FunctionRef<bool()>)>;

  virtual ~Store() = default;

  // Whether matrices can have files, and jobs outlive their pool and their gateway.
  virtual bool durable() const { return false; }

  // Takes up the matrices and jobs that an earlier gateway left, and returns its sessions.
  virtual absl::StatusOr<std::vector<SessionRecord>> Load() { return std::vector<SessionRecord>(); }
  // Writes what has changed, so that it survives the death of the gateway.
  virtual void Record() {}
  // False if all that has changed is that short steps of batches have succeeded, which could simply
  // run again. That can wait for the next write.
  virtual bool MustRecord() const { return false; }
  // Why the latest changes have not been written.
  virtual absl::Status record_error() const { return absl::OkStatus(); }
  // Makes what has been written survive a power cut.
  virtual absl::Status Sync(Lock&) { return absl::OkStatus(); }
  // Starts the saves that a clean stop should wait for, and tells whether all have ended.
  virtual bool SaveBeforeStop() { return true; }
  // Housekeeping, for one thread, a few times a second. Without the mutex.
  virtual void Tidy() {}
  // Ends the store's threads, after the last pool has been closed. Without the mutex.
  virtual void Stop() {}

  // Nothing stands for a session that has ended.
  virtual void OnSessionChanged(uint64_t /*id*/, const std::optional<SessionRecord>&) {}

  // Decides whether a new upload has a file. It needs one if it is not on the ranks.
  virtual std::unique_ptr<MatrixFile> StartFile(Matrix&, bool /*scratch*/) { return nullptr; }
  // Makes a pinned matrix durable, and syncs its file if it has its elements.
  virtual absl::Status SaveForName(Lock&, Matrix&, Waiter) { return absl::OkStatus(); }

  virtual void OnSubmitted(const std::shared_ptr<Job>&, bool /*scratch*/) {}
  // Whether the job's next group may ask for its memory.
  virtual absl::StatusOr<bool> PrepareGroup(const Job&, StepGroup&) { return true; }
  // The ranks have run the group's first step without an error, even if its job has ended
  // meanwhile.
  virtual void OnStepRan(Job&, const StepGroup&, const internal::StepDone&) {}
  // Some steps of a batch's group have failed, and the others go on.
  virtual void OnStepsFailed(const Job&, StepGroup&) {}
  // Outputs that must be saved before they are ready get `saving_for`, and count in `job.saving`.
  virtual void OnGroupRan(Job&, const StepGroup&) {}
  virtual void OnGroupEnded(StepGroup&) {}
  virtual void OnFinished(const std::shared_ptr<Job>&) {}
  // The job's request will not be sent again.
  virtual void OnSettled(uint64_t /*job_id*/) {}
  virtual void OnForgotten(uint64_t /*job_id*/) {}

  // These three are for `Residency`, and fail once the pool is lost. The first runs again the steps
  // of those matrices that are neither on the ranks nor in a file.
  virtual absl::Status Recompute(Lock&, const std::vector<Matrix*>&, const std::shared_ptr<Pool>&) {
    return absl::OkStatus();
  }
  virtual absl::Status WriteFile(Lock&, Matrix&, const std::shared_ptr<Pool>&) { return NoFiles(); }
  virtual absl::Status ReadFile(Lock&, Matrix&, const std::shared_ptr<Pool>&) { return NoFiles(); }

 private:
  static absl::Status NoFiles() { return absl::InternalError("a scratch service has no files"); }
};

}  // namespace tilewise::server
