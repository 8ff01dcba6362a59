// A client's connection to a pool, and its hold on the unnamed matrices there.
#pragma once

#include <memory>
#include <source_location>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/job.h"
#include "client/cpp/options.h"
#include "client/cpp/step.h"

namespace tilewise {

// Cheap to copy and thread-safe. A background thread renews its lease. It closes with Close, or
// when its last copy, matrix and job have gone. In a forked child, every call is
// FAILED_PRECONDITION.
class Session {
 public:
  const std::string& address() const;

  // Returns when every element is on the pool. A failed upload leaves no matrix.
  absl::StatusOr<Matrix> Upload(HostView source, const MatrixOptions& options = {}) const;

  // The matrix that has this name now. The handle keeps it when another takes the name.
  absl::StatusOr<Matrix> GetMatrix(const std::string& name) const;
  absl::StatusOr<std::vector<MatrixInfo>> ListMatrices(bool include_unnamed = false) const;
  absl::Status DeleteMatrix(const std::string& name) const;
  // Moves a name in one step, with no copy. A matrix that had the new name loses it. The expiry
  // stays as it is, unless there is a `ttl`.
  absl::StatusOr<MatrixInfo> RenameMatrix(const std::string& name, const std::string& new_name,
                                          std::optional<absl::Duration> ttl = std::nullopt) const;

  // Validates steps and says how they would run. Large host operands and files are not uploaded.
  // With `pool`, the plans are for that pool and not for this one.
  absl::StatusOr<std::vector<StepPlan>> Plan(const std::vector<Step>& steps,
                                             const std::optional<PoolModel>& pool = {}) const;
  // Validates the steps, uploads their operands, queues the job and returns. For 7 days, a second
  // call with the same `request_id` returns the first one's job. It is ALREADY_EXISTS if the steps
  // or the matrices differ, as they do if an operand has been uploaded again.
  absl::StatusOr<Job> Submit(const std::vector<Step>& steps,
                             const std::string& request_id = "") const;
  // Submits, waits and downloads in one call over one connection, which suits small results.
  absl::StatusOr<RunResult> Run(const std::vector<Step>& steps) const;

  absl::StatusOr<Job> GetJob(uint64_t id) const;
  // Those whose request ids start with the prefix, without their steps.
  absl::StatusOr<std::vector<JobInfo>> ListJobs(const std::string& request_id_prefix = "") const;
  // What each rank did, and when, in the steps of a job that have ended.
  absl::StatusOr<Trace> GetTrace(uint64_t job_id) const;

  absl::StatusOr<PoolInfo> GetPool() const;

  // Frees the unnamed matrices, cancels the jobs that name no output, and stops a private pool.
  // Later calls return CANCELLED.
  void Close() const;

 private:
  friend struct internal::Access;

  explicit Session(std::shared_ptr<internal::SessionState> state) : state_(std::move(state)) {}

  std::shared_ptr<internal::SessionState> state_;
};

// A session, and the line that passed it to an operation. An error that comes late names that line.
struct Caller {
  Caller(const Session& session, std::source_location origin = std::source_location::current())
      : session(session), origin(origin) {}

  const Session& session;
  std::source_location origin;
};

// `address` is HOST:PORT, tls://HOST:PORT or unix:PATH.
absl::StatusOr<Session> Connect(const std::string& address, const SessionOptions& options = {});

// Stops a service as SIGTERM does, and returns when it has gone. Only its operator may.
absl::Status StopService(const std::string& address, const SessionOptions& options = {});

// Starts a private pool on this host. It stops when the session closes or this process ends.
absl::StatusOr<Session> StartLocal(const LocalPoolOptions& pool = {},
                                   const SessionOptions& options = {});

}  // namespace tilewise
