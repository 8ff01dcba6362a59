// The state behind Matrix and the other public handles.
#pragma once

#include <memory>

#include "client/cpp/internal/session_state.h"
#include "client/cpp/session.h"

namespace tilewise::internal {

// A stored matrix, shared by its handles and views. The service frees it after the last of them,
// unless it has a name or another session uses it.
struct Resident {
  Resident(std::shared_ptr<SessionState> session, const MatrixInfo& info, uint64_t job_id,
           size_t step, uint64_t hold_id);
  Resident(const Resident&) = delete;
  Resident& operator=(const Resident&) = delete;
  ~Resident() { session->Drop(claim); }

  const std::shared_ptr<SessionState> session;
  const uint64_t id;
  // What to release: the hold on a matrix that was found by name, and otherwise the matrix.
  const uint64_t claim;
  const ScalarType type;
  const Shape shape;
  const bool vector;
  // The job that makes it, or 0.
  const uint64_t job_id;
  const size_t step;
};

struct Access {
  static Session MakeSession(std::shared_ptr<SessionState> state) {
    return Session(std::move(state));
  }
  static Job MakeJob(std::shared_ptr<SessionState> state, JobInfo info) {
    return {std::move(state), std::move(info)};
  }
  static Matrix MakeMatrix(std::shared_ptr<SessionState> state, const MatrixInfo& info,
                           uint64_t job_id = 0, size_t step = 0, uint64_t hold_id = 0) {
    return {std::make_shared<const Resident>(std::move(state), info, job_id, step, hold_id),
            info.name};
  }
  static Matrix ViewOf(const Matrix& matrix) { return matrix.View(); }

  static const std::shared_ptr<SessionState>& State(const Session& session) {
    return session.state_;
  }
  static const Resident& ResidentOf(const Matrix& matrix) { return *matrix.resident_; }
  static Session SessionOf(const Matrix& matrix) { return Session(matrix.resident_->session); }
  static Rect WindowOf(const Matrix& matrix) { return matrix.window_; }
  static bool IsTransposed(const Matrix& matrix) { return matrix.transposed_; }
  static bool IsConjugated(const Matrix& matrix) { return matrix.conjugated_; }
};

struct Found {
  Matrix handle;
  MatrixSpec spec;
};

// The matrix or history that has the name now. The handle keeps it when another takes the name.
absl::StatusOr<Found> Find(const std::shared_ptr<SessionState>& session, const std::string& name);

absl::StatusOr<JobInfo> GetJob(SessionState& session, uint64_t job_id);

// Returns the job once it is done, whether or not it succeeded, and reports its progress meanwhile.
absl::StatusOr<JobInfo> WaitForJob(SessionState& session, uint64_t job_id, absl::Duration timeout);

}  // namespace tilewise::internal
